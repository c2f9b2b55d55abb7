"""Filters and tags that every template has."""

from functools import lru_cache
from typing import Any

from django import template
from django.conf import settings
from django.urls import get_script_prefix, reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from memory.store.access import has_role
from memory.store.models import Project, Role
from memory.text import amounts
from studio.demo.review import is_demo
from studio.jobs import health
from studio.submissions.stamps import stamp_of
from studio.web.static_files import static

register = template.Library()


for written in (amounts.compact, amounts.dollars, amounts.lasting):
    register.filter(written)
register.filter(is_demo)
register.simple_tag(static)


@register.filter
def points(change: float) -> str:
    """A change in a share, in percentage points and with its sign."""
    return f"{change * 100:+.1f}".replace("-", "−") if round(change, 3) else "0"


@register.filter
def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


@register.filter
def prefixed(path: str) -> str:
    """A stored path, under the prefix at which Cuebook is served today."""
    return settings.PATH_PREFIX + path


@register.simple_tag(takes_context=True)
def can(context: Any, role: str, project: Project) -> bool:
    """`{% can "owner" project as is_owner %}`, to hide controls that the server would refuse."""
    return has_role(context["request"].user, project, Role(role))


@register.simple_tag
def stamp(value: object) -> SafeString:
    """In a form that replaces `value`, so that its view can tell if the page is out of date."""
    return format_html('<input type="hidden" name="stamp" value="{}">', stamp_of(value))


@register.simple_tag
def jobs_wait_for() -> str:
    return health.obstacle(health.parts())


@register.simple_tag(takes_context=True)
def nav_link(context: Any, title: str, name: str, *args: Any, outcome: str = "") -> SafeString:
    """A link that is marked as current on its own page, and on the pages below its address.

    The run list has two links: one for its failures, and one for the rest.
    """
    href, request = _address(name, args, get_script_prefix()), context["request"]
    is_current = request.path.startswith(href)
    if name == "project":
        is_of_failures = request.GET.get("outcome") == "failure"
        is_current = request.path == href and is_of_failures == bool(outcome)
    if outcome:
        href += f"?outcome={outcome}"
    current = SafeString(' aria-current="page"' if is_current else "")
    return format_html('<a href="{}"{}>{}</a>', href, current, title)


@lru_cache(maxsize=1024)
def _address(name: str, args: tuple[Any, ...], prefix: str) -> str:
    """Every page has the same two dozen links, and `reverse` is slow."""
    return reverse(name, args=args)
