"""A form that arrives twice is acted on once, and the repeat gets the first one's answer.

Two requests are the same if they have the same key, address, fields and cookies. The key is made by
static/js/forms.js each time that a page is shown, so sending again after Back is a new request.
"""

import time
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studio.submissions.models import StoredResponse, Submission
from studio.web.errors import error_response, is_for_programs
from studio.web.middleware import View
from studio.web.returning import BackToForm

KEY_FIELD = "submission"
LIFETIME = timedelta(minutes=10)
LIFETIME_WITHOUT_KEY = timedelta(seconds=10)
"""Without scripts, only time tells a double click from a second try after Back."""
WAIT_SECONDS = 60


def submit_once(get_response: View) -> View:
    """Stands outside the session's middleware, so that a repeated sign-up gets its cookie too."""

    def respond(request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or is_for_programs(request):
            return get_response(request)
        own_key = _take_key(request)
        if not (key := own_key or _page_token(request)):
            return get_response(request)
        digest = _digest(request, key)
        if earlier := _claim_or_wait(request, digest):
            return earlier
        response, claim = get_response(request), Submission.objects.filter(digest=digest)
        if stored := _for_repeats(request, response):
            lifetime = LIFETIME if own_key else LIFETIME_WITHOUT_KEY
            claim.update(response=stored, expires_at=timezone.now() + lifetime)
        else:
            claim.delete()
        return response

    return respond


def _take_key(request: HttpRequest) -> str:
    """Views never see it, since some pass all their fields on."""
    fields = request.POST.copy()
    keys = fields.pop(KEY_FIELD, [""])
    request.POST = fields  # type: ignore[assignment]
    return str(keys[-1])


def _page_token(request: HttpRequest) -> str:
    """Django masks the CSRF token anew for each page. The cookie's own value names no page."""
    token = request.POST.get("csrfmiddlewaretoken", "")
    return "" if token == request.COOKIES.get(settings.CSRF_COOKIE_NAME) else token


def _digest(request: HttpRequest, key: str) -> str:
    names = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    cookies = [request.COOKIES.get(name) for name in names]
    files = [(file.name, file.size) for _, some in request.FILES.lists() for file in some]
    sent = (key, cookies, request.get_full_path(), list(request.POST.lists()), files)
    return salted_hmac(__name__, ascii(sent), algorithm="sha256").hexdigest()


def _claim_or_wait(request: HttpRequest, digest: str) -> HttpResponse | None:
    """The answer for a repeat, or None if this request is the one to act."""
    Submission.objects.filter(expires_at__lt=timezone.now()).delete()
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        submission, is_first = Submission.objects.get_or_create(
            digest=digest, defaults={"expires_at": timezone.now() + LIFETIME}
        )
        if is_first:
            return None
        if submission.response:
            return _load(submission.response)
        time.sleep(0.1)
    message = "You sent this already, and it has not finished. Reload the page to see how it went."
    return error_response(request, 409, message)


def _for_repeats(request: HttpRequest, response: HttpResponse) -> StoredResponse | None:
    """None if nothing was done, so that a second try is a real one."""
    if response.status_code >= 400 or isinstance(response, BackToForm):
        return None
    if isinstance(response, JsonResponse) or not response.content:
        return _dump(response)
    if request.headers.get("HX-Request"):
        # Part of a page may show a new token or link, which is never stored.
        return _dump(error_response(request, 409, "You sent this already, and it was done once."))
    return None  # A whole page is the form again, with its errors.


def _dump(response: HttpResponse) -> StoredResponse:
    cookies = [cookie.OutputString() for cookie in response.cookies.values()]
    return StoredResponse(response.status_code, dict(response.headers), cookies, response.text)


def _load(stored: StoredResponse) -> HttpResponse:
    response = HttpResponse(stored.content, status=stored.status, headers=stored.headers)
    for cookie in stored.cookies:
        response.cookies.load(cookie)
    return response
