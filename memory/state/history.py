"""A run so far: its turns, its events, and what those events add up to."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from copy import copy

from memory.events import AnyEvent, BankUpdate, Compaction, Failure, Intervention, Page, Recall
from memory.settings import BEFORE_CHANGES, MemorySettings
from memory.state.bank import Bank
from memory.state.pages import RawPage
from memory.state.requests import (
    WINDOW_TURNS,
    BankRequest,
    CueRequest,
    EngineError,
    InterventionRequest,
    SummaryRequest,
)
from memory.text.prose import heard
from memory.text.tokens import counter, turn_tokens
from memory.transcript import Turn, seen_turns

REMEMBERED_REMINDERS = 8
MIN_CUE_TOKENS = 120
MAX_CUE_TOKENS = 600
MAX_SUMMARY_TOKENS = 4_000


class History:
    """All the state that a memory has. Policies and engines keep none, so a copy is a fork.

    Live memory and `memory.replays.rebuild` both make their requests here, so they cannot disagree.
    """

    def __init__(self, settings: MemorySettings) -> None:
        self.settings = settings
        self.count = counter(settings.tokenizer)
        self.turns: list[Turn] = []
        self.events: list[AnyEvent] = []
        self.pages: list[Page] = []
        self.bank = Bank()
        self.compaction: Compaction | None = None
        self.recall: Recall | None = None
        """The latest recall, whoever asked for it."""
        self.said: tuple[Intervention, ...] = ()
        self._totals = [0]

    @classmethod
    def before(
        cls, turn: int, turns: Sequence[Turn], settings: MemorySettings, events: Iterable[AnyEvent]
    ) -> "History":
        """A run as it stood when the agent was about to take `turn`."""
        history = cls(settings)
        history.turns += seen_turns(turns[:turn])
        for event in events:
            if event.turn <= turn:
                history.record(event)
        return history

    @property
    def next_turn(self) -> int:
        return len(self.turns)

    @property
    def first_unpaged(self) -> int:
        return self.pages[-1].last_turn + 1 if self.pages else 1

    @property
    def first_unsummarised(self) -> int:
        return self.compaction.last_turn + 1 if self.compaction else 1

    def tokens(self, first: int, stop: int | None = None) -> int:
        """The size of the turns from `first` up to `stop`, or to the latest."""
        while len(self._totals) <= len(self.turns):
            turn = self.turns[len(self._totals) - 1]
            self._totals.append(self._totals[-1] + turn_tokens(turn, self.count))
        return self._totals[-1 if stop is None else stop] - self._totals[first]

    def first_fitting(self, tokens: int, floor: int = 1) -> int:
        """The earliest turn, `floor` or later, from which all turns fit in `tokens`."""
        total = self.tokens(0)
        return min(bisect_left(self._totals, total - tokens, lo=floor), self.next_turn)

    def record(self, event: AnyEvent) -> None:
        self.events.append(event)
        match event:
            case Page():
                self.pages.append(event)
            case BankUpdate():
                self.bank = self.bank.after(event)
            case Compaction():
                self.compaction = event
            case Recall():
                self.recall = event
            case Intervention(text=str()):
                self.said = (*self.said, event)[-REMEMBERED_REMINDERS:]

    def record_failure(self, stage: str, error: EngineError) -> None:
        self.record(
            Failure(turn=self.next_turn, stage=stage, reason=error.reason, calls=error.calls)
        )

    def cited(self, cites: Iterable[int]) -> tuple[int, ...]:
        """An engine's citations, without any turn that it cannot have seen."""
        return tuple(sorted({turn for turn in cites if 0 <= turn < self.next_turn}))

    def fork(self) -> "History":
        twin = copy(self)
        twin.turns, twin.events, twin.pages = self.turns[:], self.events[:], self.pages[:]
        twin._totals = self._totals[:]
        return twin

    def cue_request(self, page: RawPage, page_tokens: int) -> CueRequest:
        allowed = min(page_tokens // 5, self.settings.trigger_tokens // 4, MAX_CUE_TOKENS)
        return CueRequest(page, max(allowed, MIN_CUE_TOKENS), heard(self.turns[0]))

    def summary_request(self, stop: int | None = None) -> SummaryRequest:
        """Summarise the turns before `stop`: by default, all but the tail."""
        settings, first = self.settings, self.first_unsummarised
        if stop is None:
            stop = self.first_fitting(settings.tail_tokens, first)
        return SummaryRequest(
            self.compaction.summary if self.compaction else "",
            tuple(self.turns[first:stop]),
            max_tokens=min(settings.trigger_tokens // 3, MAX_SUMMARY_TOKENS),
            read_tokens=max(settings.trigger_tokens, settings.page_tokens),
        )

    def bank_request(self) -> BankRequest:
        turn = self.next_turn
        unbanked = turn - self._banked_by(turn - 1)
        return BankRequest(turn, self.turns[0], self._recent(), self.bank, unbanked=unbanked)

    def intervention_request(self) -> InterventionRequest:
        turn, must_remind = self.next_turn, self.settings.reminders == "always"
        unbanked, recent = turn - self._banked_by(turn), self._recent()
        return InterventionRequest(
            turn, self.turns[0], recent, self.bank, self.said, must_remind, unbanked=unbanked
        )

    @property
    def is_bank_due(self) -> bool:
        return self._banked_by(self.next_turn) == self.next_turn

    def _banked_by(self, turn: int) -> int:
        """How many turns the bank has taken in by the time that `turn` is taken. In larger steps,
        it takes a window at once, just before the first of those turns would leave the prompts."""
        if self.settings.reminders != BEFORE_CHANGES:
            return turn
        return turn - (turn - 1) % WINDOW_TURNS if turn > WINDOW_TURNS else 0

    def _recent(self) -> tuple[Turn, ...]:
        return tuple(self.turns[max(1, self.next_turn - WINDOW_TURNS) :])
