"""What the gateway needs to know of a protocol. Nothing else in it knows one from another."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from msgspec.structs import replace

from memory.errors import Refused
from memory.files.json_values import Json, as_list, joined, objects
from memory.transcript import Message, Role

Entry = list[Json]
"""What a protocol writes for one message of a run: a chat message, one of the tool results in an
Anthropic message, or all the Responses items of one reply."""


class Piece(NamedTuple):
    """An event of a stream."""

    event: Json
    part: int | None = None
    """The numbered part of the reply that it adds to, such as a call or a content block."""


class Assembly(ABC):
    """Adds up a stream's events to the completion that they would have been as one answer."""

    def __init__(self) -> None:
        self.ended = False
        """The model has stopped. Only closing events follow."""
        self.tools: dict[int, str] = {}
        """For each part that is a call, the name of its tool."""

    @abstractmethod
    def add(self, event: Json) -> list[Piece]:
        """Take in an event. One that adds to several parts comes back as a piece for each."""

    @abstractmethod
    def completion(self) -> Json: ...

    @abstractmethod
    def fitted(self, event: Json, part: int | None, hidden: str) -> Json | None:
        """An event of any reply, changed to be the next of this stream. None leaves it out.

        The agent gets one stream however often the model is asked, with its parts numbered as
        `part` says, and no call to the tool named `hidden`.
        """


class ApiProtocol(ABC):
    path: ClassVar[str]
    """The route, under the gateway's base URL and under the model's."""
    history_field: ClassVar[str] = "messages"
    system_field: ClassVar[str] = ""
    """Where the system prompt is, if it is not in the history."""
    previous_field: ClassVar[str] = ""
    """Where a request may name an earlier reply, in place of sending the history up to it."""
    signs_history: ClassVar[bool] = False
    """The provider refuses thinking once anything before it has changed."""
    end_of_stream: ClassVar[bytes] = b""

    def items(self, fields: Json) -> list[Json]:
        """The history in a request."""
        items = fields.get(self.history_field)
        if not isinstance(items, list) or len(objects(items)) < len(items):
            raise Refused(f"`{self.history_field}` must be a list of objects.")
        return items

    def split(self, items: list[Json]) -> list[Entry]:
        return [[item] for item in items]

    def join(self, entries: Sequence[Entry]) -> list[Json]:
        return [item for entry in entries for item in entry]

    def tools(self, fields: Json) -> list[Json]:
        """Every tool that a request offers."""
        return objects(fields.get("tools"))

    @abstractmethod
    def role(self, entry: Entry) -> Role:
        """Quicker than reading it."""

    @abstractmethod
    def read(self, entry: Entry, index: int = 0) -> Message: ...

    @abstractmethod
    def tool(self, function: Json) -> Json:
        """The definition of a function with this `name`, `description` and `parameters`."""

    @abstractmethod
    def result(self, message: Message) -> Entry: ...

    @abstractmethod
    def with_note(self, entry: Entry, note: str) -> Entry:
        """A user's message or a tool's result, with memory's words at its end."""

    @abstractmethod
    def shortened(self, entry: Entry, shown: Message, whole: Message) -> Entry:
        """The entry for `whole`, with the texts that a policy cut down in `shown`."""

    def without_thinking(self, entry: Entry) -> Entry:
        return entry

    def defines_tools(self, entry: Entry) -> bool:
        """Such an entry never leaves the context."""
        return False

    @abstractmethod
    def reply(self, completion: Json) -> Entry:
        """The model's message, as a later request would carry it."""

    @abstractmethod
    def without_calls(self, completion: Json, tool: str) -> Json: ...

    @abstractmethod
    def assembly(self) -> Assembly: ...

    @abstractmethod
    def events(self, completion: Json) -> Iterator[Json]:
        """A whole completion as a stream."""

    def encode(self, event: Json) -> bytes:
        name = " ".join(str(event.get("type", "error")).split())
        return f"event: {name}\ndata: {json.dumps(event)}\n\n".encode(errors="replace")

    def is_error(self, event: Json) -> bool:
        return bool(event.get("error"))

    def error(self, status: int, message: str, code: str | None = None) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def error_event(self, status: int, message: str) -> Json:
        return self.error(status, message)

    def headers(self, key: str) -> dict[str, str]:
        """What the model's server needs, unless the agent has sent it."""
        return {"authorization": f"Bearer {key}"} if key else {}


def as_one(messages: Sequence[Message]) -> Message:
    """One recorded message for each entry, so that positions in the two lists correspond."""
    first, *others = messages
    if not others:
        return first
    return replace(
        first,
        content="\n".join(message.content for message in messages if message.content),
        reasoning=joined(*(message.reasoning for message in messages)),
        tool_calls=tuple(call for message in messages for call in message.tool_calls),
    )


def extended(content: Any, note: str, block_type: str = "text") -> str | list[Any]:
    """Content with a note at its end, in the form that it had: a string, or a list of blocks."""
    if isinstance(content, str | None):
        return joined(content or "", note)
    return [*as_list(content), {"type": block_type, "text": note}]
