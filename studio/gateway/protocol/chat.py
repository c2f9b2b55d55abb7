"""An agent's request. Its parts stay the bytes that it sent, and are read only when needed."""

import json
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from memory.errors import Refused
from memory.files.json_values import Json, as_list
from memory.formats.messages.message import read_message
from memory.text.storable import storable_value
from memory.transcript import Message

MAX_MESSAGES = 20_000


class ChatRequest:
    def __init__(self, body: bytes) -> None:
        try:
            self.fields = _split(body)
            self.messages = msgspec.json.decode(self.fields.get("messages", b"[]"), type=list[Raw])
        except (ValueError, RecursionError) as error:
            raise Refused(f"The body is not a chat completion request: {error}.") from error
        if not 0 < len(self.messages) <= MAX_MESSAGES:
            raise Refused(f"`messages` must hold from 1 to {MAX_MESSAGES:,} messages.")
        self.streams = self.get("stream") is True
        self.tools: list[Json] = as_list(self.get("tools"))

    def get(self, name: str) -> Any:
        return read_part(self.fields[name]) if name in self.fields else None

    @property
    def digest(self) -> str:
        """The same for a retry, whether or not it streams."""
        asked = {name: raw for name, raw in self.fields.items() if not name.startswith("stream")}
        return short_hash(msgspec.json.encode(asked, order="sorted"))

    def body(self, **changes: Any) -> bytes:
        return msgspec.json.encode(self.fields | changes)


def _split(body: bytes) -> dict[str, Raw]:
    try:
        return msgspec.json.decode(body, type=dict[str, Raw])
    except msgspec.DecodeError:
        # An agent that cuts a string inside an emoji sends half of it, which msgspec refuses.
        mended = msgspec.json.encode(storable_value(json.loads(body)))
        return msgspec.json.decode(mended, type=dict[str, Raw])


def parse(raw: Raw | bytes) -> Any:
    return json.loads(bytes(raw).decode(errors="replace"))


def read_part(raw: Raw) -> Any:
    """A part of the request, fit to store. JSON that could be passed on may still be unreadable."""
    try:
        return storable_value(parse(raw))
    except (ValueError, RecursionError) as error:
        raise Refused("The request is nested too deeply, or holds too long a number.") from error


def short_hash(data: Any) -> str:
    return sha256(data).hexdigest()[:16]


def as_message(sent: Any, index: int = 0) -> Message:
    """One recorded message for each one sent, so that positions in the two lists correspond."""
    first, *others = read_message(sent, index)
    if others:
        first = replace(first, content="\n".join(part.content for part in (first, *others)))
    return first
