"""Following an invitation link, with an account or without one."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.db import IntegrityError, transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from memory.store.models import Project
from studio.people.forms import JoinForm
from studio.people.members import accept, get_invitation, joined_by
from studio.people.models import Invitation
from studio.web import Request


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
