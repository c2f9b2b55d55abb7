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

from annotation.datasets.examples import LabelReference
from annotation.kinds import Body
from memory.events import AnyEvent, Origin, Recall
from memory.settings import MemorySettings
from memory.transcript import LabelOrigin, Outcome, Turn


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
    created_at: datetime | None = None

    @property
    def reference(self) -> LabelReference:
        return LabelReference(self.id, self.version)


class KeptEvent(Struct, frozen=True):
    id: int
    event: AnyEvent
    origin: Origin = "replayed"
    engine: str = "extractive"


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
    """The agent was given a reminder that a reviewer wrote with hindsight, as in a pivot test."""
    tools: tuple[dict[str, Any], ...] = ()
    replays: Sequence[KeptReplay] = ()
    """Oldest first."""
    reviews: Sequence[LabelSnapshot] = ()
    category_titles: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def turns(self) -> Sequence[Turn]:
        return self.read_turns()

    def texts(self) -> Iterator[str]:
        """What the run and its reviewers said, as it was before any prompt clipped it."""
        yield from (turn.text for turn in self.turns)
        yield msgspec.json.encode(self.tools).decode()
        yield from (msgspec.json.encode(review.body).decode() for review in self.reviews)
        events = (kept.event for replay in self.replays for kept in replay.events)
        yield from (event.intent for event in events if isinstance(event, Recall))
