"""What every request and response passes through."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin

from memory.errors import Refused
from memory.store.request_cache import request_cache
from studio.web.errors import (
    error_response,
    is_for_programs,
    refusal_response,
    signed_out,
    status_of,
)
from studio.web.returning import page_above

PLOTLY_STYLES = (
    "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=' "
    "'sha256-+T/hjl2XrgJTzSRmeB5fsPRFBPiVBrjXputZE8EKXwg='"
)
"""plotly.js adds an empty style element, and one for maps. The second changes with its version."""
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
    f"style-src 'self' {PLOTLY_STYLES}; style-src-attr 'unsafe-inline'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

View = Callable[[HttpRequest], HttpResponse]


def content_security_policy(get_response: View) -> View:
    def add_policy(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        return response

    return add_policy


def cache_lookups(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        with request_cache() if request.method in ("GET", "HEAD") else nullcontext():
            return get_response(request)

    return respond


class CompressPages(GZipMiddleware):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> Any:
        # Compression would hold back the gateway's streamed tokens.
        return response if response.streaming else super().process_response(request, response)


class RequireSignIn(LoginRequiredMiddleware):
    """Every page needs a signed-in person, unless its view is marked `login_not_required`."""

    def process_view(self, request: HttpRequest, view_func: Any, *arguments: Any) -> Any:
        # Django loads the session first, and the health check must answer with the database down.
        if getattr(view_func, "login_required", True):
            return super().process_view(request, view_func, *arguments)
        return None

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        return signed_out(request)


class ExplainRefusals(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return error_response(request, 400, "The address holds a NUL character. Remove it.")
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refused):
            return refusal_response(request, status_of(error), str(error))
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # Signing in, Back and the address bar can all open an address that only takes forms.
        if response.status_code == 405 and request.method == "GET" and not is_for_programs(request):
            return redirect(page_above(request))
        return response
