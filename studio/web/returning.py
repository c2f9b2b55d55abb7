"""Leading a person back to the page of a form that was not acted on.

static/js/form-drafts.js then puts back what they had typed.
"""

from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponseRedirect
from django.urls import is_valid_path, reverse
from django.utils.encoding import escape_uri_path
from django.utils.http import url_has_allowed_host_and_scheme


class BackToForm(HttpResponseRedirect):
    def __init__(self, request: HttpRequest, address: str, reason: str) -> None:
        super().__init__(address)
        report_unsent(request, reason)


def report_unsent(request: HttpRequest, reason: str) -> None:
    messages.error(request, reason, extra_tags="unsent")


def form_page(request: HttpRequest) -> str | None:
    """The address of the page of ours from which a browser sent this form, if it says so."""
    if request.method != "POST" or request.headers.get("HX-Request"):
        return None
    referrer = request.headers.get("Referer", "")
    hosts = {request.get_host(), urlsplit(settings.PUBLIC_URL).netloc.lower()}
    if not url_has_allowed_host_and_scheme(referrer, hosts):
        return None
    address = urlsplit(referrer)._replace(scheme="", netloc="").geturl()
    # A path that starts with two slashes would name another host.
    is_ours = address.startswith(f"{settings.PATH_PREFIX}/") and not address.startswith("//")
    return address if is_ours else None


def page_above(request: HttpRequest) -> str:
    """For an address that only takes forms: the nearest page whose address it extends."""
    path = request.path_info
    while path := path.rstrip("/").rpartition("/")[0]:
        if is_valid_path(f"{path}/"):
            return escape_uri_path(f"{settings.PATH_PREFIX}{path}/")
    return reverse("home")
