"""A project's settings, joining by invitation, and a person's own account."""

from functools import partial
from typing import Any

import msgspec
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.db import IntegrityError, transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.labels import categories
from annotation.models import Category
from memory.errors import NotFound, Refused
from memory.store.access import get_project, projects_for, require_role, role_in
from memory.store.models import Member, Project, Role
from studio.accounts.credentials import issue_token
from studio.accounts.views import RESET_UNTIL, may_reset_password
from studio.people import members
from studio.people.forms import (
    PASSWORD_HINT,
    CategoryFormSet,
    GuidelinesForm,
    InvitationForm,
    JoinForm,
    RoleForm,
    TokenForm,
)
from studio.people.members import accept, get_invitation, joined_by
from studio.people.models import Invitation
from studio.submissions.stamps import unchanged
from studio.web.guidelines import guidelines_html
from studio.web.requests import Request, cleaned, public_url

LINK_REVOKED = " The link that they joined by no longer works, so send others a new one."


def settings_page(request: Request, project_name: str) -> HttpResponse:
    return _page(request, get_project(request.user, project_name))


@require_POST
def set_role(request: Request, member_id: int) -> HttpResponse:
    member = _member(request, member_id, Role.OWNER)
    role = cleaned(RoleForm(request.POST))["role"]
    with unchanged(request, member.project, partial(role_in, member.user, member.project)):
        revoked = members.change_role(request.user, member, role)
    done = f"{member.user} now has the {role} role."
    return _back(request, member.project, done + (LINK_REVOKED if revoked else ""))


@require_POST
def remove_member(request: Request, member_id: int) -> HttpResponse:
    member = _member(request, member_id, Role.VIEWER)
    revoked = members.change_role(request.user, member, None)
    if member.user == request.user:
        messages.success(request, f"You have left {member.project}. Your labels stay in it.")
        return redirect("home")
    done = f"{member.user} was removed. Their labels are kept."
    return _back(request, member.project, done + (LINK_REVOKED if revoked else ""))


@never_cache
@require_POST
def invite(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    secret = members.invite(request.user, project, **cleaned(InvitationForm(request.POST)))
    return _page(request, project, new_link=public_url(request, reverse("join", args=[secret])))


@require_POST
def revoke_invitation(request: Request, project_name: str, invitation_id: int) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    if not project.invitations.filter(pk=invitation_id).delete()[0]:
        raise NotFound(f"{project} has no invitation {invitation_id}. It may be revoked already.")
    return _back(request, project, "The invitation no longer works.")


@require_POST
def save_guidelines(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    form = GuidelinesForm(request.POST)
    with unchanged(request, project, partial(categories.guidelines_of, project)):
        if not form.is_valid():
            return _page(request, project, 400, guidelines_form=form)
        categories.set_guidelines(request.user, project, form.cleaned_data["text"])
    return _back(request, project, "The guidelines are saved.")


@require_POST
def save_categories(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    with unchanged(request, project, partial(categories.categories_of, project)):
        return _save_categories(request, project)


def _save_categories(request: Request, project: Project) -> HttpResponse:
    rows = CategoryFormSet(request.POST)
    if not rows.is_valid():
        problem = " ".join(map(str, rows.non_form_errors())) or "Mend the rows marked below."
    else:
        wanted = [msgspec.convert(row.cleaned_data, Category) for row in rows.ordered_forms]
        try:
            categories.set_categories(request.user, project, wanted)
            return _back(request, project, "The categories are saved.")
        except Refused as refusal:
            problem = str(refusal)
    messages.error(request, f"The categories were not saved. {problem}")
    return _page(request, project, 400, category_rows=rows)


def _page(request: Request, project: Project, status: int = 200, **shown: Any) -> HttpResponse:
    known = categories.every_category(project)
    offered = [category for category in known if not category.removed]
    text = categories.guidelines_of(project)
    context = {
        "project": project,
        "members": project.members.select_related("user").order_by("user__username"),
        "roles": list(Role),
        "invitations": members.open_invitations().filter(project=project).order_by("pk"),
        "invitation_form": InvitationForm(),
        "guidelines": guidelines_html(project),
        "guidelines_text": text,
        "guidelines_form": GuidelinesForm(initial={"text": text}),
        "categories": offered,
        "removed": [category for category in known if category.removed],
        "category_rows": CategoryFormSet(initial=[msgspec.structs.asdict(c) for c in offered]),
    }
    return render(request, "people/settings.html", context | shown, status=status)


def _member(request: Request, member_id: int, role: Role) -> Member:
    visible = Member.objects.filter(project__in=projects_for(request.user))
    member = visible.select_related("project", "user").filter(pk=member_id).first()
    if member is None:
        raise NotFound(f"There is no member {member_id} in any project that you are a member of.")
    require_role(request.user, member.project, role)
    return member


def _back(request: Request, project: Project, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("project-settings", project.slug)


@login_not_required
@never_cache
def join(request: Request, secret: str) -> HttpResponse:
    """Opening the link uses nothing up, since chat programs open links to preview them."""
    if request.user.is_authenticated and (joined := joined_by(request.user, secret)):
        return _enter(joined)
    invitation, is_post = get_invitation(secret), request.method == "POST"
    form = JoinForm(request.POST if is_post else None)
    if is_post and request.user.is_authenticated:
        accept(request.user, invitation)
    elif not (form.is_valid() and _sign_up(request, form, invitation)):
        context = {"invitation": invitation, "form": form}
        return render(request, "people/join.html", context, status=400 if is_post else 200)
    return _enter(invitation.project)


def _enter(project: Project) -> HttpResponse:
    has_work = project.queues.filter(closed=False).exists()
    return redirect("queues" if has_work else "project", project.slug)


def _sign_up(request: Request, form: JoinForm, invitation: Invitation) -> bool:
    user = form.save(commit=False)
    try:
        with transaction.atomic():
            user.save()
            accept(user, invitation)
    except IntegrityError:
        form.add_error("username", "Somebody has just taken that name. Choose another.")
        return False
    login(request, user, settings.AUTHENTICATION_BACKENDS[-1])
    return True


def account(request: Request) -> HttpResponse:
    return _account_page(request)


@require_POST
def set_password(request: Request) -> HttpResponse:
    form = _password_form(request, request.POST)
    if not form.is_valid():
        return _account_page(request, 400, password_form=form)
    update_session_auth_hash(request, form.save())
    request.session.pop(RESET_UNTIL, None)
    messages.success(request, "Your password is set. Your other browsers are signed out.")
    return redirect("account")


@never_cache
@require_POST
def make_token(request: Request) -> HttpResponse:
    return _account_page(
        request, new_token=issue_token(request.user, **cleaned(TokenForm(request.POST)))
    )


@require_POST
def revoke_token(request: Request, token_id: int) -> HttpResponse:
    if not request.user.tokens.filter(pk=token_id).delete()[0]:
        raise NotFound(f"You have no token {token_id}. It may be revoked already.")
    messages.success(request, "The token no longer works.")
    return redirect("account")


def _password_form(request: Request, data: QueryDict | None = None) -> SetPasswordForm:
    needs_old = request.user.has_usable_password() and not may_reset_password(request)
    kind = PasswordChangeForm if needs_old else SetPasswordForm
    form = kind(request.user, data)
    form.fields["new_password1"].help_text = PASSWORD_HINT
    form.fields["new_password2"].help_text = ""
    return form


def _account_page(request: Request, status: int = 200, **shown: Any) -> HttpResponse:
    context = {
        "password_form": _password_form(request),
        "token_form": TokenForm(),
        "tokens": request.user.tokens.order_by("-pk"),
    }
    return render(request, "people/account.html", context | shown, status=status)
