"""What every request and response passes through."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.utils.deprecation import MiddlewareMixin

from memory.errors import Refused
from studio.errors import error_response, status_of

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
        if request.headers.get("HX-Request"):
            # A script would follow the redirect, and take the sign-in page for a success.
            return error_response(request, 401, "You are signed out. Sign in again in a new tab.")
        return super().handle_no_permission(request, view_func)


class ExplainRefusals(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return error_response(request, 400, "The address holds a NUL character. Remove it.")
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refused):
            return error_response(request, status_of(error), str(error))
        return None
