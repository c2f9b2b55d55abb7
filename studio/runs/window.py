"""The stretch of a transcript that is in the page, with the events and findings among its turns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from annotation.labels.categories import category_titles
from memory.findings import Finding
from memory.grades.grade import Reason
from memory.store.findings import findings_of
from memory.store.grades import reasons_of
from memory.store.models import Replay, Run, StoredEvent
from memory.store.replays import shown_events
from memory.store.search import pattern_of, read_query
from memory.store.turns import load_turns
from memory.transcript import Turn

STRETCH = 20
"""Turns are sent this many at a time. The page keeps three stretches at most."""
LONG_RUN = 200
BEFORE, AFTER = 1, 4
"""A long run's page comes with only these turns around the reader's, and then asks for the rest."""
EVENTS_SHOWN = 12
MESSAGES_SHOWN = 14


class ShownTurn(NamedTuple):
    turn: Turn
    events: list[StoredEvent]
    findings: list[Finding]
    reasons: list[Reason]
    """The grader's objections to this turn's calls."""
    children: list[Run]
    """The sub-agents that this turn started."""
    opened: bool

    @property
    def shown_events(self) -> list[StoredEvent]:
        return self.events if self.opened else self.events[-EVENTS_SHOWN:]

    @property
    def shown_messages(self) -> Sequence[Any]:
        return self.turn.messages if self.opened else self.turn.messages[:MESSAGES_SHOWN]

    @property
    def is_cut(self) -> bool:
        shown = len(self.shown_events) + len(self.shown_messages)
        return shown < len(self.events) + len(self.turn.messages)


@dataclass
class TranscriptWindow:
    run: Run
    replay: Replay | None
    search: str = ""
    raw: bool = False

    @cached_property
    def findings(self) -> Sequence[Finding]:
        return findings_of(self.run)

    @cached_property
    def reasons(self) -> Sequence[Reason]:
        return reasons_of(self.run)

    def context(self, first: int, last: int, opened: int | None = None) -> dict[str, Any]:
        last = min(last, self.run.turn_count)
        is_end = last == self.run.turn_count
        events, findings, children = defaultdict(list), defaultdict(list), defaultdict(list)
        visible = shown_events(self.run, self.replay).exclude(kind="bank").filter(silent=False)
        for event in visible.filter(turn__range=(first, last + is_end)):
            events[event.turn].append(event)
        for finding in self.findings:
            findings[finding.turn].append(finding)
        for child in self.run.children.exclude(parent_call_id=""):
            children[child.parent_call_id].append(child)
        query = read_query(self.search)
        return {
            "run": self.run,
            "entries": [
                ShownTurn(
                    turn,
                    events[turn.number],
                    findings[turn.number],
                    [r for r in self.reasons if r.turn == turn.number and r.call is not None],
                    [child for call in turn.tool_calls for child in children.get(call.id, ())],
                    turn.number == opened,
                )
                for turn in load_turns(self.run, first, last)
            ],
            "category_titles": category_titles(self.run.project),
            "is_end": is_end,
            "raw": self.raw,
            "closing_events": events[last + 1][-EVENTS_SHOWN:],
            "pattern": pattern_of(query) if query else None,
        }

    def stretch(self, turn: int, opened: int | None = None) -> dict[str, Any]:
        first = turn - turn % STRETCH
        return self.context(first, first + STRETCH - 1, opened) | {"stretch": turn // STRETCH}

    def first_screen(self, turn: int, opened: int | None) -> dict[str, Any]:
        if self.run.turn_count <= LONG_RUN:
            return self.stretch(turn, opened)
        start = turn - turn % STRETCH
        first, last = max(start, turn - BEFORE), min(start + STRETCH - 1, turn + AFTER)
        return self.context(first, last, opened) | {"stretch": turn // STRETCH, "is_partial": True}
