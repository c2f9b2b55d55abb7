"""What the agent is given before a turn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from memory.events import AnyEvent
from memory.transcript import Message, Turn


class View(NamedTuple):
    """What follows turn 0: a note, some turns, and another note."""

    turns: Sequence[Turn]
    """In order. A turn that was shortened is a new object with the same number."""
    tokens: int
    """The size of the turns and both notes."""
    head: str = ""
    """Stands for what has left, such as cues or a summary."""
    foot: str = ""
    """Is there for the next turn, such as a recall."""


@dataclass(frozen=True)
class Context:
    opening: Turn
    view: View
    reminder: str
    """Framed for the agent, and in this context alone. Empty for silence."""
    tokens: int
    """The size of all that follows turn 0."""
    events: tuple[AnyEvent, ...]
    """What memory did since the context before this one."""

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        """Memory's own words are `user` messages marked `from_harness`. All others are the very
        objects that were observed, unless they had to be shortened."""
        kept = (
            message for turn in self.view.turns for message in turn.messages if not message.unseen
        )
        foot = "\n\n".join(filter(None, (self.view.foot, self.reminder)))
        return (*self.opening.messages, *_note(self.view.head), *paired(kept), *_note(foot))


def _note(text: str) -> tuple[Message, ...]:
    return (Message("user", text, from_harness=True),) if text else ()


def paired(messages: Iterable[Message]) -> Iterator[Message]:
    """Servers refuse a result whose call is not in view, so such a result becomes a note."""
    called: set[str] = set()
    for message in messages:
        if message.role == "tool" and message.call_id not in called:
            yield Message("user", message.content, from_harness=True)
        else:
            called.update(call.id for call in message.tool_calls)
            yield message
