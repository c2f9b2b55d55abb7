"""An agent's request, in any protocol. Of a long history, only what is new gets read."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

import msgspec

from memory.errors import Refused
from memory.files.json_values import Json, count, objects, text
from memory.llm.wire import split_thinking
from memory.text.storable import storable_value
from memory.transcript import Message
from studio.gateway.protocol.interface import ApiProtocol, Entry

MAX_MESSAGES = 20_000


class AgentRequest:
    def __init__(
        self,
        protocol: ApiProtocol,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        history_of: Callable[[str], list[Json]] = lambda reply_id: [],
    ) -> None:
        """`history_of` gives the conversation up to and including a reply that a request names."""
        self.protocol, self.fields = protocol, read_body(body)
        self.streams = self.fields.get("stream") is True
        headers = headers or {}
        self.is_marked_retry = bool(count(headers.get("x-stainless-retry-count")))
        key = headers.get("idempotency-key") or headers.get("x-idempotency-key")
        self.idempotency_key = short_hash(key) if key else ""

        self.items = protocol.items(self.fields)
        self.previous_id = ""
        if protocol.previous_field and self.fields.get(protocol.previous_field):
            self.previous_id = storable_value(text(self.fields.pop(protocol.previous_field)))
            self.items = self.fields[protocol.history_field] = (
                history_of(self.previous_id) + self.items
            )
        self.history = protocol.split(self.items)
        if not 0 < len(self.history) <= MAX_MESSAGES:
            field = protocol.history_field
            raise Refused(f"`{field}` must hold from 1 to {MAX_MESSAGES:,} messages.")
        if not isinstance(self.fields.get("tools"), list | None):
            raise Refused("`tools` must be a list.")
        system = self.fields.get(protocol.system_field) if protocol.system_field else None
        if not isinstance(system, str | list | None):
            raise Refused(f"`{protocol.system_field}` must be a string or a list of blocks.")
        self._system = [[{"role": "system", "content": system}]] if system else []
        self.entries = self._system + self.history
        self.roles = [protocol.role(entry) for entry in self.entries]
        with _readable():
            self.tools: list[Json] = storable_value(protocol.tools(self.fields))
            self.hashes = [short_hash(entry) for entry in self.entries]
            ignored = ("stream", "stream_options", protocol.history_field)
            options = {name: value for name, value in self.fields.items() if name not in ignored}
            self.digest = short_hash((options, self.hashes))
            """The same for a retry, whether or not it streams."""
        self._meanings: list[str] = []
        self._read: dict[int, Message] = {}

    def message(self, index: int) -> Message:
        if index not in self._read:
            with _readable():
                self._read[index] = self.protocol.read(storable_value(self.entries[index]), index)
        return self._read[index]

    def meanings(self, known: Mapping[str, str] | None = None) -> list[str]:
        """`meaning_of` each entry. Those whose hashes are `known` need not be read."""
        if not self._meanings:
            known = known or {}
            self._meanings = [
                known.get(hashed) or meaning_of(self.message(index))
                for index, hashed in enumerate(self.hashes)
            ]
        return self._meanings

    def last(self, *roles: str) -> int | None:
        """The index of the last entry with one of these roles."""
        return next((i for i in reversed(range(len(self.roles))) if self.roles[i] in roles), None)

    def body(
        self, model: str, entries: list[Entry] | None = None, tool: Json | None = None
    ) -> bytes:
        """The request for the model: as it came, or with other entries and one more tool."""
        changes: Json = {"model": model}
        if entries is not None:
            history = [e for e in entries if not any(e is system for system in self._system)]
            changes[self.protocol.history_field] = self.protocol.join(history)
        if tool:
            changes["tools"] = [*objects(self.fields.get("tools")), self.protocol.tool(tool)]
        return msgspec.json.encode(self.fields | changes)


def read_body(body: bytes) -> Json:
    try:
        try:
            return msgspec.json.decode(body, type=dict[str, Any])
        except msgspec.DecodeError:
            # An agent that cuts a string inside an emoji sends half of it, which msgspec refuses.
            return msgspec.convert(storable_value(json.loads(body)), dict[str, Any])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Refused(f"The body is not a JSON object that can be read: {error}.") from error


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise Refused("The request is nested too deeply, or holds too long a number.") from error


def meaning_of(message: Message) -> str:
    """A hash that survives what clients do to a message as they store it.

    They drop reasoning and empty fields, turn strings into blocks, reorder arguments and move
    cache markers. These hashes are stored, so what goes into them cannot change.
    """
    words = split_thinking(message.content)[1] if message.role == "assistant" else message.content
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    essence = (message.role, words.strip(), calls, message.call_id)
    return sha256(msgspec.json.encode(essence, order="sorted")).hexdigest()[:16]


def short_hash(value: Any) -> str:
    return sha256(msgspec.json.encode(value)).hexdigest()[:16]
