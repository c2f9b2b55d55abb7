"""A training example in no trainer's format, and the count of those that were left out."""

from typing import Any, Literal

from msgspec import Struct

from memory.transcript import Message

Author = Literal["person", "model", "import", "extractive", "agent"]
Column = str | int | float | bool

UNGROUNDED = "evidence not in prompt"
GENERATED_INTENT = "generated intent"
DRAFT = "unconfirmed draft"
NARROWED = "earlier turns left out"
SAME_STEP = "same step in a successful attempt"
INFERRED_TOOLS = "inferred tool schemas"


class LabelReference(Struct, frozen=True, order=True):
    id: int
    version: int

    def __str__(self) -> str:
        return f"{self.id}v{self.version}"


class RowSource(Struct, frozen=True, kw_only=True):
    """Where a row came from."""

    run: int
    task: str
    """The task key, which alone decides the split."""
    turn: int
    call: str
    """`cue`, `recall`, `bank`, `reminder` or `silence`; for the acting agent, `run` or `action`."""
    author: Author
    """Who wrote the target."""
    engine: str = ""
    labels: tuple[LabelReference, ...] = ()
    flags: tuple[str, ...] = ()
    drafted_by: str = ""
    """The model whose draft the label is, or began as."""
    accepted_by: str = ""

    def columns(self) -> dict[str, Column]:
        # Scalars only: a loader cannot infer the type of a list that starts out empty.
        return {
            "run": self.run,
            "task_key": self.task,
            "turn": self.turn,
            "call": self.call,
            "author": self.author,
            "engine": self.engine,
            "label_versions": " ".join(map(str, self.labels)),
            "flags": "; ".join(self.flags),
            "drafted_by": self.drafted_by,
            "accepted_by": self.accepted_by,
        }


class Example(Struct, frozen=True, kw_only=True):
    prompt: tuple[Message, ...]
    reply: tuple[Message, ...]
    """The target: one agent message, or for a whole run everything after its opening."""
    source: RowSource
    rejected: tuple[Message, ...] = ()
    """For `dpo`: the worse reply to the same prompt."""
    desirable: bool = True
    """For `kto`: whether the reply is one to learn, or one to avoid."""
    tools: tuple[dict[str, Any], ...] | None = None
    """The acting agent's tool schemas. None in a dataset that has no native tool calls."""
    columns: dict[str, Column] = {}
    """Further columns, with the same names and types in every row of a dataset."""
    split: str = ""
    index: int = 0
    """Its place in its split's file. Both are set as it is written."""


class Dropped(Struct, frozen=True):
    reason: str
    count: int = 1
