"""Requests and responses whose body is a file."""

import io
import tempfile
from typing import IO, Any

from django.core.files import File
from rest_framework.negotiation import DefaultContentNegotiation

from memory.files import limits
from studio.web.api_base import ApiRequest
from studio.web.api_parsing import TooLarge


class AnyAccept(DefaultContentNegotiation):
    """For views that answer with a file, and with JSON only when they refuse."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


def body_of(request: ApiRequest) -> IO[bytes]:
    # Django reads only as much as Content-Length says, and a chunked body has none.
    if not request.META.get("CONTENT_LENGTH") and request.META.get("wsgi.input_terminated"):
        return request.META["wsgi.input"]
    return request.stream or io.BytesIO()


def read_at_most(stream: IO[bytes], limit: int) -> bytes:
    content = stream.read(limit + 1)
    if len(content) > limit:
        raise _too_large(limit)
    return content


def spooled(request: ApiRequest) -> File:
    """The body in a temporary file."""
    if int(request.META.get("CONTENT_LENGTH") or 0) > limits.FILE_BYTES:
        raise _too_large(limits.FILE_BYTES)
    body, copy = body_of(request), File(tempfile.TemporaryFile())  # noqa: SIM115
    while chunk := body.read(limits.MEGABYTE):
        copy.write(chunk)
        if copy.tell() > limits.FILE_BYTES:
            raise _too_large(limits.FILE_BYTES)
    copy.size = copy.tell()
    return copy


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The body is larger than {limits.in_words(limit)}. Send it in parts.")
