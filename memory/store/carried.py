"""Replays that travel in a file, on their way into the store."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from memory.store.models import Replay, Run, StoredEvent
from memory.store.replays import RECORDED, append_events, events_of, save_replay
from memory.transcript import CarriedEvent, CarriedReplay


def carried_event(row: StoredEvent) -> CarriedEvent:
    return CarriedEvent(row.event, row.origin, row.engine)  # type: ignore[arg-type]


def store_replays(run: Run, replays: Sequence[CarriedReplay]) -> list[list[StoredEvent]]:
    """Add the replays and events that the run lacks. Returns the rows of each one's events."""
    return [_events_in(_replay_for(run, carried), carried) for carried in replays]


def _replay_for(run: Run, carried: CarriedReplay) -> Replay:
    """The stored replay that is this one, or an empty new one."""
    if carried.origin != "recorded":
        own = [event.event for event in carried.events if event.origin != "asked"]
        for replay in run.replays.filter(origin=carried.origin, engine=carried.engine):
            if replay.settings == carried.settings and events_of(replay) == own:
                return replay
    key = RECORDED if carried.origin == "recorded" else None
    sizes = carried.context_sizes
    return save_replay(
        run, carried.settings, carried.engine, (), sizes, origin=carried.origin, key=key
    )


def _events_in(replay: Replay, carried: CarriedReplay) -> list[StoredEvent]:
    """The row of each carried event, in the same order, added where the replay lacks it."""
    unmatched: dict[CarriedEvent, list[StoredEvent]] = {}
    for row in replay.events.order_by("pk"):
        unmatched.setdefault(carried_event(row), []).append(row)
    found = [unmatched[e].pop(0) if unmatched.get(e) else None for e in carried.events]
    missing = [event for event, row in zip(carried.events, found, strict=True) if row is None]
    added = _append(replay, missing)
    return [row or next(added) for row in found]


def _append(replay: Replay, events: list[CarriedEvent]) -> Iterator[StoredEvent]:
    for (origin, engine), alike in groupby(events, lambda event: (event.origin, event.engine)):
        yield from append_events(replay, [e.event for e in alike], origin=origin, engine=engine)
