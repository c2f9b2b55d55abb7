"""Errors as pages, as JSON for programs, and as plain text for a page's own scripts."""

import sys
from http import HTTPStatus

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string

from memory.errors import Conflict, Forbidden, NotFound, Refused
from studio.system.outages import outage_reason
from studio.web.returning import BackToForm, form_page

STATUSES = {NotFound: 404, Forbidden: 403, Conflict: 409}


def status_of(refusal: Refused) -> int:
    return next((code for kind, code in STATUSES.items() if isinstance(refusal, kind)), 400)


def is_for_programs(request: HttpRequest) -> bool:
    return request.path_info.startswith(("/api/", "/gateway/"))


def refusal_response(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """On the page that the form came from, if there is one."""
    page = None if is_for_programs(request) else form_page(request)
    if page is None or (status == 404 and page == request.get_full_path()):
        return error_response(request, status, message)
    return BackToForm(request, page, message)


def signed_out(request: HttpRequest) -> HttpResponse:
    if request.headers.get("HX-Request"):
        # A script would follow the redirect, and take the sign-in page for a success.
        message = "You are signed out. Sign in again in a new tab, then try again here."
        return error_response(request, 401, message)
    to_sign_in = redirect_to_login(form_page(request) or request.get_full_path())
    if request.method != "POST":
        return to_sign_in
    message = "You were signed out, so that was not saved. Sign in, then send it again."
    return BackToForm(request, to_sign_in.url, message)


def error_response(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if is_for_programs(request):
        return JsonResponse({"detail": message}, status=status)
    if request.headers.get("HX-Request"):
        return HttpResponse(message, "text/plain; charset=utf-8", status)
    # Rendered without the request, since the database may be the thing that failed.
    page = render_to_string("error.html", {"title": HTTPStatus(status).phrase, "message": message})
    return HttpResponse(page, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        message = "Cuebook does not know this address. Set CUEBOOK_URL to it, and start again."
    else:
        message = f"The request cannot be read. {exception}"
    return error_response(request, 400, message)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    if reason := outage_reason(sys.exception()):
        return error_response(request, 503, reason)
    message = "Cuebook failed to do this. Try again; the server's log has the cause."
    return error_response(request, 500, message)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    get_token(request)  # Sets the cookie, if the browser has lost it.
    view = request.resolver_match and request.resolver_match.func
    is_from_page = form_page(request) or request.headers.get("HX-Request")
    if is_from_page and getattr(view, "login_required", True) and request.user.is_anonymous:
        return signed_out(request)
    message = f"The form was out of date, so it was not saved. Send it again. ({reason})"
    return refusal_response(request, 403, message)
