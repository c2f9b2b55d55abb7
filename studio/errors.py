"""Errors as pages, as JSON for programs, and as plain text for a page's own scripts."""

import sys
from http import HTTPStatus

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from memory.errors import Conflict, Forbidden, NotFound, Refused
from studio.outages import outage_reason

STATUSES = {NotFound: 404, Forbidden: 403, Conflict: 409}


def status_of(refusal: Refused) -> int:
    return next((code for kind, code in STATUSES.items() if isinstance(refusal, kind)), 400)


def error_response(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path_info.startswith(("/api/", "/gateway/")):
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
    return error_response(request, 403, f"The form is out of date. Reload the page. ({reason})")
