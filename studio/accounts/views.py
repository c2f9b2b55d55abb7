"""Signing in by a one-time link."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from memory.errors import Forbidden
from memory.store.access import projects_for
from studio.accounts.credentials import redeem_link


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
    projects = list(projects_for(user)[:2])
    return redirect("project", projects[0].slug) if len(projects) == 1 else redirect("home")
