"""Styles and scripts under an address that changes with them, so that browsers may keep them.

The run page has twenty modules, and asking after each one again delays its first key press.
A folder in the address, unlike a query, also reaches the modules that they import.
"""

import gzip
import re
import zlib
from functools import cache
from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles.finders import find, get_finders
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from whitenoise.middleware import WhiteNoiseMiddleware

_EDITION = re.compile(r"/v-([0-9a-f]{8})/")
LARGE_SCRIPT = "plotly/plotly.min.js"
"""WhiteNoise sends only what was compressed beforehand, and this is another package's file."""


@cache
def edition() -> str:
    listed = (found for finder in get_finders() for found in finder.list([]))
    checksum = 0
    for name, storage in sorted(listed, key=lambda found: found[0]):
        if name.endswith((".css", ".js", ".svg")):
            checksum = zlib.crc32(Path(storage.path(name)).read_bytes(), checksum)
    return f"{checksum:08x}"


def static(name: str) -> str:
    return f"{settings.STATIC_URL}v-{edition()}/{name}"


@cache
def _compressed(name: str) -> bytes:
    # A higher level saves little, and the first visitor would wait twice as long.
    return gzip.compress(Path(str(find(name))).read_bytes(), 4)


class ServeStaticFiles(WhiteNoiseMiddleware):
    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        asked = _EDITION.search(request.path_info)
        file = asked and self.files.get(request.path_info.replace(asked[0], "/", 1))
        if not (asked and file):
            return super().__call__(request)
        response: HttpResponseBase
        is_large = request.method == "GET" and request.path_info[asked.end() :] == LARGE_SCRIPT
        if is_large and "gzip" in request.headers.get("Accept-Encoding", ""):
            headers = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
            script = _compressed(LARGE_SCRIPT)
            response = HttpResponse(script, "text/javascript; charset=utf-8", headers=headers)
        else:
            response = self.serve(file, request)
        # During an upgrade, one server may be asked for the files of another's page.
        if asked[1] == edition():
            response["Cache-Control"] = "max-age=31536000, public, immutable"
        return response
