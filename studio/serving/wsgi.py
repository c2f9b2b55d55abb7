"""The WSGI application, made to believe that it stands at CUEBOOK_URL whatever a proxy sends."""

import os
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "studio.settings")
_django = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if settings.HTTPS:
        environ["wsgi.url_scheme"] = "https"
    # Some proxies strip the prefix and others pass it on.
    if f"{environ['PATH_INFO']}/".startswith(f"{settings.PATH_PREFIX}/"):
        environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(settings.PATH_PREFIX)
    # A load balancer asks each server by an address that nobody could list beforehand.
    if environ["PATH_INFO"] == "/healthz":
        environ["HTTP_HOST"] = "localhost"
    return _django(environ, start_response)
