"""What the web server and workers write to standard error."""

import logging
import time

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from studio.web.middleware import View

SLOW_SECONDS = 5
log = logging.getLogger("studio.requests")


def log_activity() -> None:
    """A server says what it does. Other commands have a progress bar, and log only trouble."""
    logging.getLogger("studio").setLevel(settings.LOG_LEVEL or logging.INFO)


def log_requests(get_response: View) -> View:
    def timed(request: HttpRequest) -> HttpResponse:
        started = time.monotonic()
        response = get_response(request)
        seconds = time.monotonic() - started
        # The gateway is as slow as the model behind it.
        is_slow = seconds > SLOW_SECONDS and not request.path_info.startswith("/gateway/")
        level = logging.INFO if is_slow else logging.DEBUG
        if log.isEnabledFor(level):
            path, status = _loggable_path(request), response.status_code
            log.log(level, "%s %s: %s in %.0f ms", request.method, path, status, seconds * 1000)
        return response

    return timed


def _loggable_path(request: HttpRequest) -> str:
    """No query, which can hold run text, and no link that signs somebody in."""
    match = request.resolver_match
    if match and "secret" not in match.kwargs:
        return ascii(request.path)[1:-1]
    return f"/{match.route}" if match else "(no such page)"
