"""The lines of request files and reply files, in the format of OpenAI's Batch API."""

import json
from typing import Any

import msgspec
from msgspec import Struct

from memory.text.storable import storable_value

ROUTE = "/v1/chat/completions"
NO_RESPONSE = 503
"""Stands for a line that has only an error: the request expired, or was never run."""


class Returned(Struct, frozen=True):
    """What came back for one request."""

    status: int
    body: str


class _Response(Struct):
    status_code: int | None = None
    body: Any = None


class _ReplyLine(Struct):
    custom_id: str
    response: _Response | None = None
    error: Any = None


def request_line(custom_id: str, body: str) -> bytes:
    line = {"custom_id": custom_id, "method": "POST", "url": ROUTE, "body": msgspec.Raw(body)}
    return msgspec.json.encode(line) + b"\n"


def read_reply_line(text: bytes) -> tuple[str, Returned] | None:
    """A request's id with what came back for it, or None for a line that is no reply."""
    try:
        # A reply can end inside an emoji, and msgspec's own decoder refuses half of one.
        line = msgspec.convert(storable_value(json.loads(text)), _ReplyLine)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    if not (line.response or line.error):
        return None
    response = line.response or _Response()
    status, body = response.status_code or 200, line.error or response.body
    if status == 200 and (line.error or (isinstance(body, dict) and body.get("error"))):
        status = NO_RESPONSE
    return line.custom_id, Returned(status, json.dumps(body, ensure_ascii=False))
