"""A person's own password and tokens."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from memory.errors import NotFound
from studio.accounts.credentials import issue_token
from studio.accounts.views import RESET_UNTIL, may_reset_password
from studio.people.forms import PASSWORD_HINT, TokenForm
from studio.web import Request, cleaned


def account(request: Request) -> HttpResponse:
    return _page(request)


@require_POST
def set_password(request: Request) -> HttpResponse:
    form = _password_form(request, request.POST)
    if not form.is_valid():
        return _page(request, 400, password_form=form)
    update_session_auth_hash(request, form.save())
    request.session.pop(RESET_UNTIL, None)
    messages.success(request, "Your password is set. Your other browsers are signed out.")
    return redirect("account")


@never_cache
@require_POST
def make_token(request: Request) -> HttpResponse:
    return _page(request, new_token=issue_token(request.user, **cleaned(TokenForm(request.POST))))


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


def _page(request: Request, status: int = 200, **shown: Any) -> HttpResponse:
    context = {
        "password_form": _password_form(request),
        "token_form": TokenForm(),
        "tokens": request.user.tokens.order_by("-pk"),
    }
    return render(request, "people/account.html", context | shown, status=status)
