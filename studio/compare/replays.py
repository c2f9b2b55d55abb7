"""Two replays of one run, aligned by the turn that their events stand before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import asdict

from memory.events import AnyEvent, Compaction, Intervention, Page, Recall
from memory.store.models import Replay, Run, StoredEvent
from memory.store.replays import UNKNOWN_POLICY
from memory.store.turns import load_turns
from studio.compare.window import ComparisonWindow
from studio.web.requests import Request, optional_number

REPLAYS_OFFERED = 100
TOTALS = {
    "Pages": "page_count",
    "Recalls": "recall_count",
    "Reminders": "reminder_count",
    "Failed calls": "failure_count",
    "Model tokens": "call_tokens",
}


class EventsCell(NamedTuple):
    events: list[StoredEvent]
    context_tokens: int | None


def replay_comparison(request: Request, run: Run, left: Replay, right: Replay) -> dict[str, Any]:
    ours, theirs = _by_turn(left), _by_turn(right)
    turns = sorted(ours.keys() | theirs.keys())
    differ = [_said(ours[turn]) != _said(theirs[turn]) for turn in turns]
    differences = [row for row, differs in enumerate(differ) if differs]
    window = ComparisonWindow.at(optional_number(request.GET, "row"), len(turns), differences)
    shown = [(row, turns[row]) for row in window.rows]
    return {
        "window": window,
        "rows": [
            {
                "number": row,
                "before": turn,
                "differs": differ[row],
                "cells": [_cell(left, ours[turn], turn), _cell(right, theirs[turn], turn)],
                "turns": load_turns(run, turn, turn),
            }
            for row, turn in shown
        ],
        "parting_turn": turns[differences[0]] if differences else None,
        "facts": list(_facts(left, right)),
    }


def _by_turn(replay: Replay) -> dict[int, list[StoredEvent]]:
    """What the agent is shown. The bank is private, and asked recalls are not the memory's own."""
    events = replay.events.filter(silent=False).exclude(kind="bank").exclude(origin="asked")
    by_turn = defaultdict(list)
    for stored in events.order_by("pk"):
        by_turn[stored.turn].append(stored)
    return by_turn


def _said(events: Sequence[StoredEvent]) -> list[tuple[Any, ...]]:
    return [(stored.kind, *_words(stored.event)) for stored in events]


def _words(event: AnyEvent) -> tuple[Any, ...]:
    match event:
        case Page():
            return event.first_turn, event.last_turn, event.cue
        case Compaction():
            return event.first_turn, event.last_turn, event.summary
        case Recall():
            return event.intent, event.text
        case Intervention():
            return (event.text,)
    return ()


def _cell(replay: Replay, events: list[StoredEvent], turn: int) -> EventsCell:
    sizes = replay.context_sizes
    return EventsCell(events, sizes[turn] if turn < len(sizes) else None)


def _facts(left: Replay, right: Replay) -> Iterator[tuple[str, Any, Any]]:
    """The settings in which the two differ, and their totals."""
    if UNKNOWN_POLICY not in (left.policy, right.policy):
        theirs = asdict(right.settings)
        for name, value in asdict(left.settings).items():
            if value != theirs[name]:
                yield name.replace("_", " ").capitalize(), value, theirs[name]
    for title, field in TOTALS.items():
        if getattr(left, field) or getattr(right, field):
            yield title, getattr(left, field), getattr(right, field)
