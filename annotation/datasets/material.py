"""A run with its replays and labels, as plain data: all that the row builders ever see.

It has no place for an answer key, so no row can hold one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from annotation.datasets.examples import Author, LabelReference
from annotation.kinds import Body
from memory.events import AnyEvent, Origin, Recall
from memory.settings import MemorySettings
from memory.transcript import LabelOrigin, Message, Outcome, Turn, seen_turns


class LabelSnapshot(Struct, frozen=True, kw_only=True):
    """One label, as it stood when the dataset was built."""

    id: int
    version: int = 1
    body: Body
    reviewer: str = ""
    origin: LabelOrigin = "person"
    turn: int | None = None
    event: int | None = None
    other_event: int | None = None
    final: bool = False
    """An adjudicator's decision."""
    from_suggestion: bool = False
    drafted_by: str = ""
    """The model whose draft a person accepted."""
    draft: str = ""
    """That draft's reminder."""
    created_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def reference(self) -> LabelReference:
        return LabelReference(self.id, self.version)


class PivotTestSnapshot(Struct, frozen=True, kw_only=True):
    """A pivot test that is not stale."""

    turn: int
    reminder: str
    model: str
    label: LabelReference
    drafted_by: str = ""
    """The model whose draft the pivot is, if nobody has accepted it."""
    helped: bool
    varies: bool
    context: Sequence[Message] = ()
    """What the agent had before the turn. It and the samples are read only for their pairs."""
    right: Sequence[Message] = ()
    wrong: Sequence[Message] = ()
    """Both are distinct samples that were taken without the reminder."""


class KeptEvent(Struct, frozen=True):
    id: int
    event: AnyEvent
    origin: Origin = "replayed"
    engine: str = "extractive"


def author_of(engine: str) -> Author:
    return "extractive" if engine == "extractive" else "model"


class KeptReplay(Struct, frozen=True):
    settings: MemorySettings
    events: Sequence[KeptEvent]
    current: bool = True
    """False once the same engine has replayed the run again. Its labels still count."""


@dataclass(frozen=True, kw_only=True)
class ReviewedRun:
    id: int
    task: str
    """The task key."""
    task_id: str = ""
    turn_count: int
    read_turns: Callable[[], Sequence[Turn]]
    """Most runs give no row, and their text is never read."""
    settings: MemorySettings
    """The project's budget, for a run that has no stored replay."""
    outcome: Outcome = "unknown"
    reward: float | None = None
    incomplete: str = ""
    steered: bool = False
    """The agent was given a reminder that a reviewer wrote with hindsight, as in a branch test."""
    tools: tuple[dict[str, Any], ...] = ()
    replays: Sequence[KeptReplay] = ()
    """Oldest first."""
    recorded: Sequence[AnyEvent] = ()
    """What the log says of the agent's context. Read only for corrected actions."""
    reviews: Sequence[LabelSnapshot] = ()
    pivot_tests: Sequence[PivotTestSnapshot] = ()
    """Read only for a recipe that asks about them."""
    category_titles: Mapping[str, str] = field(default_factory=dict)
    read_attempts: Callable[[], Sequence["ReviewedRun"]] = tuple
    """The other chosen runs of its task that succeeded or have labels."""

    @cached_property
    def whole_turns(self) -> Sequence[Turn]:
        """With the messages that the agent went on without, which no row may hold."""
        return self.read_turns()

    @cached_property
    def turns(self) -> Sequence[Turn]:
        return seen_turns(self.whole_turns)

    @cached_property
    def attempts(self) -> Sequence["ReviewedRun"]:
        return self.read_attempts()

    def texts(self) -> Iterator[str]:
        """What the run and its reviewers said, as it was before any prompt clipped it."""
        yield from (turn.text for turn in self.whole_turns)
        yield msgspec.json.encode(self.tools).decode()
        yield from (msgspec.json.encode(review.body).decode() for review in self.reviews)
        events = (kept.event for replay in self.replays for kept in replay.events)
        yield from (event.intent for event in events if isinstance(event, Recall))
