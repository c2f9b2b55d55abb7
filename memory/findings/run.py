"""A run, read once into the shapes that every detector needs."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from memory.events import AnyEvent
from memory.transcript import ToolCall, Turn


class Step(Struct, frozen=True):
    """One tool call and what came back."""

    turn: int
    call: ToolCall
    result: str
    failed: bool


class Run:
    def __init__(self, turns: Sequence[Turn], events: Sequence[AnyEvent] = ()) -> None:
        self.turns = turns
        self.events = events

    @cached_property
    def steps(self) -> list[Step]:
        return [step for turn in self.turns for step in _steps(turn)]


def _steps(turn: Turn) -> Iterator[Step]:
    results = {message.call_id: message for message in turn.messages if message.role == "tool"}
    for call in turn.tool_calls:
        if result := results.get(call.id):
            yield Step(turn.number, call, result.content, result.is_error)
