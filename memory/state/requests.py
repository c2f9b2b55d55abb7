"""What memory asks of an engine, and what it gets back.

A request holds all that its answer may depend on, and `memory.replays.rebuild` makes it again
from a run's turns, settings and events. Prompts are written from the bounded text properties.
"""

from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from memory.events import BankOperation, Caveat, Forgetting, Intervention, ModelCall, Passage
from memory.state.bank import Bank
from memory.state.pages import RawPage, turns_text
from memory.text.steps import Step
from memory.transcript import Turn

WINDOW_TURNS = 8
TASK_TOKENS = 4_000
RECENT_TOKENS = 8_000


@dataclass(frozen=True)
class CueRequest:
    """Write the index card for one page, seeing nothing else."""

    page: RawPage
    max_tokens: int
    task: str = field(default="", compare=False)
    """What was asked at turn 0, which stays in view. A hint, never in a prompt."""


class RecallSource(NamedTuple):
    """A call that holds what a generated intent asks for."""

    kind: Literal["record", "row", "line", "definition", "change"]
    name: str
    step: Step
    spoken: str = ""
    """The words that called for it, which tell what parts of a record matter."""


@dataclass(frozen=True)
class RecallRequest:
    """One step of the fold: improve the draft for this intent with what one page holds."""

    intent: str
    page: RawPage
    draft: str
    """The text of the step before. Empty at the first step."""
    step: int
    """From 1 to `steps`."""
    steps: int
    max_tokens: int
    earlier: "RecallAnswer | None" = field(default=None, compare=False)
    """The whole answer that `draft` came from. A hint, never in a prompt and not rebuilt."""
    sources: tuple[RecallSource, ...] = field(default=(), compare=False)
    """For a generated intent, the calls that answer it. A hint as well."""
    known: Set[str] | None = field(default=None, compare=False)
    """For a refill, the values still in view: it should hold as many others as fit. A hint."""


@dataclass(frozen=True)
class Watch:
    """What the memory agent sees before a turn."""

    turn: int
    opening: Turn
    recent: tuple[Turn, ...]
    """The last `WINDOW_TURNS` turns, without turn 0."""
    bank: Bank
    unbanked: int = field(default=0, kw_only=True)
    """How many of the latest turns the bank has yet to take in. Turn 0 counts."""

    @property
    def first_unbanked(self) -> int:
        return self.turn - self.unbanked

    @cached_property
    def task_text(self) -> str:
        return turns_text([self.opening], TASK_TOKENS)

    @cached_property
    def recent_text(self) -> str:
        return turns_text(self.recent, RECENT_TOKENS)

    @cached_property
    def shown_bank(self) -> Bank:
        return self.bank.shown_for(self.recent_text or self.task_text)


@dataclass(frozen=True)
class BankRequest(Watch):
    """Phase 1: bring the bank up to date."""

    unbanked: int = field(default=1, kw_only=True)


@dataclass(frozen=True)
class InterventionRequest(Watch):
    """Phase 2: remind or stay silent. The bank has had any update that was due."""

    said: tuple[Intervention, ...] = ()
    """The latest reminders, oldest first, so that none is repeated."""
    must_remind: bool = False
    """The always-remind ablation."""


@dataclass(frozen=True)
class SummaryRequest:
    """Fold the turns that are leaving the context into the rolling summary."""

    summary: str
    turns: tuple[Turn, ...]
    max_tokens: int
    read_tokens: int

    @cached_property
    def text(self) -> str:
        return turns_text(self.turns, self.read_tokens)


@dataclass(frozen=True, kw_only=True)
class EngineAnswer:
    cites: tuple[int, ...] = ()
    """The turns that the answer came from. Memory drops any that the request could not know."""
    calls: tuple[ModelCall, ...] = ()
    """Stored on the event."""


@dataclass(frozen=True)
class TextAnswer(EngineAnswer):
    """A cue or a summary."""

    text: str


@dataclass(frozen=True)
class RecallAnswer(EngineAnswer):
    """The last step's text, caveats and passages become the recall's."""

    text: str
    caveats: tuple[Caveat, ...] = ()
    passages: tuple[Passage, ...] = ()


@dataclass(frozen=True)
class BankAnswer(EngineAnswer):
    operations: tuple[BankOperation, ...] = ()
    """Memory gives new entries their ids."""


@dataclass(frozen=True)
class InterventionAnswer(EngineAnswer):
    text: str | None = None
    """The reminder, or None for silence."""
    forgetting: Forgetting | None = None
    entries: tuple[str, ...] = ()


Request = CueRequest | RecallRequest | BankRequest | InterventionRequest | SummaryRequest


class EngineError(Exception):
    """A call failed, or its reply was empty, cut off or unreadable.

    Memory records a `Failure` with these calls and carries on. Any other exception, such as
    `Cancelled` or a `Refused` for a spent cap, stops the work.
    """

    def __init__(self, reason: str, calls: tuple[ModelCall, ...] = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        self.calls = calls


class Engine(Protocol):
    """Each method's name is also the `stage` of its failures. An engine keeps no state of a run."""

    @property
    def name(self) -> str: ...

    def cue(self, request: CueRequest) -> TextAnswer: ...

    def recall(self, request: RecallRequest) -> RecallAnswer: ...

    def bank(self, request: BankRequest) -> BankAnswer: ...

    def intervention(self, request: InterventionRequest) -> InterventionAnswer: ...

    def summary(self, request: SummaryRequest) -> TextAnswer: ...
