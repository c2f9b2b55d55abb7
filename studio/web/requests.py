"""Small things that most views need."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from annotation.selection.filters import MAX_NUMBER
from memory.errors import Refused


class Request(HttpRequest):
    """A request that has passed the middleware, so somebody is signed in."""

    user: User
    htmx: HtmxDetails


def public_url(request: HttpRequest, path: str) -> str:
    """The whole address of a path that `reverse` gave, as other people reach it."""
    if settings.PUBLIC_URL:
        return settings.PUBLIC_URL + path.removeprefix(settings.PATH_PREFIX)
    return request.build_absolute_uri(path)


def optional_number(values: Any, name: str) -> int | None:
    """A whole number from a query string or a form, or None where it was left empty."""
    text = values.get(name, "").strip()
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < len(str(MAX_NUMBER))):
        raise Refused(f"`{name}` must be a whole number, 0 or more, and is {text[:40]!r}.")
    return int(text)


def number(values: Any, name: str, default: int | None = None) -> int:
    found = optional_number(values, name)
    if found is not None:
        return found
    if default is None:
        raise Refused(f"`{name}` is missing. Give it as a whole number.")
    return default


def paginate(
    request: HttpRequest, items: Iterable[Any], size: int = 50, count: int | None = None
) -> Page:
    """The page that `?page=` asks for, to be shown with parts/pagination.html."""
    paginator: Paginator[Any] = Paginator(items, size)  # type: ignore[arg-type]
    if count is not None:
        paginator.count = count
    return paginator.get_page(request.GET.get("page"))


def cleaned(form: forms.Form) -> dict[str, Any]:
    """The values of a form that the browser checks first, so that a refusal is enough."""
    for name, (problem, *_) in form.errors.items():
        raise Refused(f"{form[name].label}: {problem}" if name in form.fields else problem)
    return dict(form.cleaned_data)


def go_to(request: Request, url: str) -> HttpResponse:
    """A redirect that leaves the page, where htmx would only swap the answer into it."""
    return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
