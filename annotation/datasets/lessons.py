"""A lesson is one memory call's prompt, with the replies to learn and to avoid.

Each kind of dataset is a view of the same lessons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from annotation.datasets.examples import UNGROUNDED, Author
from annotation.datasets.grounding import Gap
from annotation.datasets.material import LabelSnapshot, ReviewedRun
from memory.engines.model.prompts import prompt_for, template_for
from memory.llm.wire import ChatMessage
from memory.state.requests import Request
from memory.transcript import Message


class Target(Struct, frozen=True):
    text: str
    author: Author
    reviews: Sequence[LabelSnapshot] = ()
    notes: tuple[str, ...] = ()
    gap: Gap | None = None

    @property
    def flags(self) -> tuple[str, ...]:
        return (*self.notes, UNGROUNDED) if self.gap else self.notes


@dataclass
class Lesson:
    run: ReviewedRun
    turn: int
    engine: str
    """Whose bank, pages or draft the prompt shows."""
    request: Request
    prompt: tuple[Message, ...]
    good: list[Target] = field(default_factory=list)
    bad: list[Target] = field(default_factory=list)
    bettered: list[Target] = field(default_factory=list)
    """Replies that a reviewer rewrote. They lose to the new text, and may still not be bad."""
    compared: Target | None = None
    """A recall that reviewers set against another."""
    event: int | None = None
    standing: str = "unreviewed"
    left_out: str = ""
    """Why the engine's own reply is not among the good ones."""

    @classmethod
    def of(cls, run: ReviewedRun, turn: int, engine: str, request: Request) -> "Lesson":
        """With the prompt that the model engine would send today."""
        return cls(run, turn, engine, request, as_messages(prompt_for(request)))

    @property
    def stage(self) -> str:
        return template_for(self.request).partition("/")[0]

    @property
    def shown(self) -> str:
        """The prompt without its instructions."""
        return self.prompt[-1].content


def as_messages(prompt: list[ChatMessage]) -> tuple[Message, ...]:
    return tuple(Message(message["role"], message["content"]) for message in prompt)
