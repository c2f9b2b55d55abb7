"""A run's memory as it would have stood, had it stored what the pivots needed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace as with_fields
from functools import cached_property

from msgspec.structs import replace

from annotation.datasets.excerpts import Excerpt
from annotation.datasets.material import KeptEvent, KeptReplay, ReviewedRun
from memory.engines.extractive import ExtractiveEngine
from memory.events import BankOperation, BankUpdate, Intervention
from memory.replays.replay import replay
from memory.state.bank import Bank
from memory.state.history import History
from memory.state.requests import BankRequest, InterventionRequest


class TaughtMemory:
    """The run's newest replay, with each excerpt saved to the bank just after its own turn."""

    def __init__(self, run: ReviewedRun, excerpts: Iterable[Excerpt], last_turn: int) -> None:
        self.run, self.last_turn = run, last_turn
        self.has_bank = run.settings.reminders != "no-bank"
        self.excerpts = list(dict.fromkeys(excerpts))

    @cached_property
    def replay(self) -> KeptReplay:
        """One whose prompts offer both a reminder and silence. If none is stored, one is made."""
        run, mode = self.run, "selective" if self.has_bank else "no-bank"
        for stored in reversed(run.replays):
            decided = (k.event.turn for k in stored.events if isinstance(k.event, Intervention))
            fits = stored.current and stored.settings.policy and stored.settings.reminders == mode
            if fits and max(decided, default=0) >= self.last_turn:
                return replace(stored, events=[k for k in stored.events if k.origin != "asked"])
        settings = replace(run.settings, recall="off", reminders=mode)
        events = replay(run.turns[: self.last_turn + 1], settings, ExtractiveEngine()).events
        return KeptReplay(settings, [KeptEvent(0, event) for event in events])

    @property
    def engine(self) -> str:
        return self.replay.events[0].engine if self.replay.events else ExtractiveEngine.name

    @cached_property
    def saves(self) -> dict[Excerpt, BankOperation]:
        by_turn = defaultdict(list)
        for excerpt in self.excerpts if self.has_bank else ():
            by_turn[excerpt.turn + 1].append(excerpt)
        saves: dict[Excerpt, BankOperation] = {}
        for turn, excerpts in by_turn.items():
            own = self.own_operations(turn)
            settled = Bank().settle([*own, *map(_save, excerpts)], turn)
            saves |= zip(excerpts, settled[len(own) :], strict=True)
        return saves

    def own_operations(self, turn: int) -> tuple[BankOperation, ...]:
        """What the replay's engine did to the bank before this turn."""
        updates = (kept.event for kept in self.replay.events if kept.event.turn == turn)
        return next((e.operations for e in updates if isinstance(e, BankUpdate)), ())

    def history(self, turn: int, *, updated: bool = True) -> History:
        """As it stood before `turn`: after that turn's bank update, or else before it."""
        events = [kept.event for kept in self.replay.events]
        events += (BankUpdate(turn=e.turn + 1, operations=(o,)) for e, o in self.saves.items())
        known = [
            event
            for event in sorted(events, key=lambda event: event.turn)
            if event.turn < turn or (updated and not isinstance(event, Intervention))
        ]
        return History.before(turn, self.run.turns, self.replay.settings, known)

    def bank_request(self, turn: int) -> BankRequest:
        return self.history(turn, updated=False).bank_request()

    def intervention_request(self, turn: int) -> InterventionRequest:
        request = self.history(turn).intervention_request()
        # A large bank is shown in part, and the taught entries must be in that part.
        ids = {save.entry_id for save in self.saves.values()}
        ids.update(entry.id for entry in request.shown_bank.entries)
        entries = tuple(entry for entry in request.bank.entries if entry.id in ids)
        return with_fields(request, bank=replace(request.bank, entries=entries))


def _save(excerpt: Excerpt) -> BankOperation:
    if excerpt.failed:
        return BankOperation("save_procedural", excerpt.text, cites=(excerpt.turn,))
    return BankOperation("save_knowledge", excerpt.text, cites=(excerpt.turn,))
