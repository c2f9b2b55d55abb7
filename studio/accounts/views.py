"""Signing in by a password, or by a one-time link."""

import time

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from memory.errors import Forbidden
from memory.store.access import projects_for
from memory.store.projects import slug_of
from studio.accounts.credentials import redeem_link, users_named

RESET_UNTIL = "may_reset_password_until"
RESET_SECONDS = 3600


class SignInForm(AuthenticationForm):
    def clean_username(self) -> str:
        """As it is stored, so that failures under any spelling count against one name."""
        name: str = self.cleaned_data["username"]
        users = users_named(name)
        return users[0].username if len(users) == 1 else name


def may_reset_password(request: HttpRequest) -> bool:
    """For a while, a sign-in link stands in for the old password."""
    return time.time() < request.session.get(RESET_UNTIL, 0)


@login_not_required
@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = redeem_link(secret)
    if user is None:
        if request.user.is_authenticated:
            return redirect("home")
        raise Forbidden(
            "This link was used already, or has expired. `cuebook login` prints a new one."
        )
    login(request, user, settings.AUTHENTICATION_BACKENDS[-1])
    request.session[RESET_UNTIL] = time.time() + RESET_SECONDS
    if user.has_usable_password():
        messages.info(
            request,
            "Forgot your password? For the next hour you can set a new one without it, "
            "under Password and tokens, in the menu with your name.",
        )
    wanted = projects_for(user).filter(slug=slug_of(request.GET.get("project", "")))
    projects = list(wanted or projects_for(user)[:2])
    return redirect("project", projects[0].slug) if len(projects) == 1 else redirect("home")
