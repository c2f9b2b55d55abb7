"""Users, API tokens and one-time sign-in links."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone

from memory.errors import Refused
from studio.accounts.models import SignInLink, Token

LOCAL_OWNER = "local-owner"
LINK_LIFETIME = timedelta(days=1)


def digest_of(secret: str) -> str:
    """Secrets here are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def local_owner() -> User:
    """Whoever can run commands on this machine. They see every project."""
    defaults = {"username": LOCAL_OWNER, "password": "!"}
    return User.objects.get_or_create(is_superuser=True, defaults=defaults)[0]


def users_named(name: str) -> list[User]:
    """In any letter case. Older accounts may differ by case alone, so the exact name wins."""
    if exact := User.objects.filter(username=name).first():
        return [exact]
    # Compared here, since SQLite knows the cases of ASCII letters only.
    names = User.objects.values_list("username", flat=True)
    same = [other for other in names if other.casefold() == name.casefold()]
    return list(User.objects.filter(username__in=same).order_by("username"))


def find_user(name: str) -> User | None:
    users = [local_owner()] if name == LOCAL_OWNER else users_named(name)
    if len(users) > 1:
        raise Refused(f"{name!r} could be {' or '.join(map(str, users))}. Give the exact name.")
    if not users and name.casefold() == LOCAL_OWNER:
        return local_owner()
    return users[0] if users else None


def ensure_user(name: str) -> User:
    if user := find_user(name):
        return user
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError as error:
        raise Refused(f"{name!r} cannot be a user's name. {' '.join(error.messages)}") from error
    return User.objects.get_or_create(username=name, defaults={"password": "!"})[0]


def issue_token(user: User, name: str = "") -> str:
    secret = f"cb_{secrets.token_urlsafe(32)}"
    Token.objects.create(user=user, digest=digest_of(secret), start=secret[:9], name=name)
    return secret


def user_of_token(secret: str) -> User | None:
    return User.objects.filter(tokens__digest=digest_of(secret), is_active=True).first()


def sign_in_url(user: User, base_url: str) -> str:
    secret = secrets.token_urlsafe(24)
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    SignInLink.objects.create(
        user=user, digest=digest_of(secret), expires_at=timezone.now() + LINK_LIFETIME
    )
    return base_url + reverse("sign-in-link", args=[secret]).removeprefix(settings.PATH_PREFIX)


def redeem_link(secret: str) -> User | None:
    links = SignInLink.objects.filter(digest=digest_of(secret), expires_at__gt=timezone.now())
    link = links.select_related("user").first()
    # Of two simultaneous visits, only the one that deletes the link gets in.
    return link.user if link and links.delete()[0] and link.user.is_active else None
