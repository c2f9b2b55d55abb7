"""Storing replays, and reading their events back."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Max, QuerySet

from memory.errors import NotFound
from memory.events import AnyEvent, Intervention, Origin
from memory.llm.recorded_calls import is_complete, was_made
from memory.settings import PAPER, MemorySettings, propose
from memory.store.bulk import insert_rows
from memory.store.compiled import compiled_once
from memory.store.fields import as_text
from memory.store.models import Project, Replay, Run, StoredEvent

RECORDED = "recorded"
UNKNOWN_POLICY = ""
"""The policy of a memory that is known only from what a log shows of it."""


def project_settings(project: Project) -> MemorySettings:
    """The project's budget or, until one is kept, the one that its runs' lengths suggest."""
    if project.memory_settings is not None:
        return project.memory_settings
    lengths = list(project.runs.values_list("tokens", flat=True))
    return propose(lengths) if lengths else PAPER


def keep_project_settings(project: Project) -> MemorySettings:
    """The same, kept from the first replay on, so that later replays can be compared with it."""
    if project.memory_settings is None and project.runs.exists():
        unset = Project.objects.filter(pk=project.pk, memory_settings__isnull=True)
        unset.update(memory_settings=project_settings(project))
        project.refresh_from_db(fields=["memory_settings"])
    return project_settings(project)


@transaction.atomic(savepoint=False)
def save_replay(
    run: Run,
    settings: MemorySettings,
    engine: str,
    events: Sequence[AnyEvent],
    context_sizes: Sequence[int] = (),
    *,
    origin: Origin = "replayed",
    key: str | None = None,
) -> Replay:
    """Store a replay, unless `key` has stored one for this run already."""
    values = {
        "origin": origin,
        "engine": engine,
        "policy": settings.policy,
        "settings": settings,
        "context_sizes": tuple(context_sizes),
        "complete": origin != "replayed" or not events or is_complete(events),
        **_totals(events),
    }
    if key is None:
        replay, created = Replay.objects.create(run=run, **values), True
    else:
        replay, created = Replay.objects.get_or_create(run=run, key=key, defaults=values)
    if created and events:
        own = replay.pk, origin, engine
        rows = ((*own, e.turn, e.kind, _is_silent(e), as_text(e)) for e in events)
        insert_rows(
            "store_storedevent", "replay_id, origin, engine, turn, kind, silent, event", rows
        )
    return replay


def recorded_replay(run: Run, settings: MemorySettings | None = None, engine: str = "") -> Replay:
    """The run's one record of the memory that it really had, started if need be."""
    settings = settings or MemorySettings(policy=UNKNOWN_POLICY)
    return save_replay(run, settings, engine, (), origin="recorded", key=RECORDED)


@transaction.atomic(savepoint=False)
def append_events(
    replay: Replay,
    events: Sequence[AnyEvent],
    *,
    origin: Origin | None = None,
    engine: str | None = None,
    asked_by: User | None = None,
) -> list[StoredEvent]:
    """The events take the replay's origin and engine, unless others are given."""
    rows = [
        StoredEvent(
            replay_id=replay.pk,
            turn=event.turn,
            kind=event.kind,
            origin=origin or replay.origin,
            engine=replay.engine if engine is None else engine,
            silent=_is_silent(event),
            asked_by=asked_by,
            event=event,
        )
        for event in events
    ]
    if rows and origin != "asked":
        _count_in(replay, events)
    return StoredEvent.objects.bulk_create(rows, batch_size=500)


def remove_events(replay: Replay, events: Sequence[AnyEvent]) -> None:
    """Take back the events of a live reply that the agent did not go on from."""
    if events:
        late = replay.events.filter(turn__gte=min(event.turn for event in events))
        rows = [row for row in late.exclude(origin="asked") if row.event in events]
        _add_to_totals(replay, [row.event for row in rows], sign=-1)
        replay.events.filter(pk__in=[row.pk for row in rows]).delete()


def newest_replay(run: Run) -> Replay | None:
    """The replay that is shown unless another is chosen.

    Without a complete one it is an incomplete one, and a log's own record is the last resort.
    """
    replays = run.replays.order_by("-complete", "-pk")
    return replays.exclude(policy=UNKNOWN_POLICY).first() or replays.first()


def newest_ids(replays: QuerySet[Replay]) -> QuerySet[Replay, Any]:
    """A subquery for each run's newest complete replay, leaving out a log's own record."""
    by_run = replays.filter(complete=True).exclude(policy=UNKNOWN_POLICY).values("run")
    return by_run.annotate(newest=Max("pk")).values("newest")


def chosen_replay(run: Run, replay_id: int | None) -> Replay | None:
    if replay_id is None:
        return newest_replay(run)
    replay = run.replays.filter(pk=replay_id).first()
    if replay is None:
        raise NotFound(f"There is no replay {replay_id} of {run}.")
    return replay


def shown_events(run: Run, replay: Replay | None) -> QuerySet[StoredEvent]:
    """A replay's events, beside those that the agent really had."""
    recorded = dict(_recorded_policies(run.pk))
    shown = [*recorded, replay.pk] if replay else list(recorded)
    events = StoredEvent.objects.filter(replay__in=shown).order_by("turn", "pk")
    live = [pk for pk, policy in recorded.items() if policy != UNKNOWN_POLICY]
    if live and replay and replay.origin == "replayed":
        # A live memory's pages cover the same turns, under the same numbers, as the replay's.
        return events.exclude(kind="page", replay__in=live)
    return events


@compiled_once
def _recorded_policies(run: int) -> QuerySet[Replay, Any]:
    return Replay.objects.filter(run=run, origin="recorded").values_list("pk", "policy")


def events_of(replay: Replay) -> list[AnyEvent]:
    """What the memory itself did, in order, without the recalls that reviewers asked for."""
    own = replay.events.exclude(origin="asked").order_by("pk")
    return list(own.values_list("event", flat=True))


def _is_silent(event: AnyEvent) -> bool:
    return isinstance(event, Intervention) and event.text is None


def _count_in(replay: Replay, events: Sequence[AnyEvent]) -> None:
    _add_to_totals(replay, events)
    if replay.origin == "replayed" and not is_complete(events):
        replay.complete = False
        replay.save(update_fields=["complete"])


def _add_to_totals(replay: Replay, events: Sequence[AnyEvent], sign: int = 1) -> None:
    added = {name: sign * count for name, count in _totals(events).items() if count}
    Replay.objects.filter(pk=replay.pk).update(**{name: F(name) + n for name, n in added.items()})
    for name, count in added.items():
        setattr(replay, name, getattr(replay, name) + count)


def _totals(events: Sequence[AnyEvent]) -> dict[str, int]:
    kinds = [event.kind for event in events]
    calls = [call for event in events for call in event.calls if was_made(call)]
    return {
        "page_count": kinds.count("page"),
        "recall_count": kinds.count("recall"),
        "intervention_count": kinds.count("intervention"),
        "reminder_count": kinds.count("intervention") - sum(map(_is_silent, events)),
        "failure_count": kinds.count("failure"),
        "call_count": len(calls),
        "call_tokens": sum(call.prompt_tokens + call.completion_tokens for call in calls),
        "call_latency_ms": sum(call.latency_ms for call in calls),
    }
