"""Replays and labels on their way between a stored run and a transcript, in both directions."""

from typing import cast

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from msgspec.structs import replace

from annotation.labels.access import labels_for
from annotation.labels.checks import Place, parse_body
from annotation.labels.saving import lock_labels, save_credited_label
from annotation.models import Label, LabelVersion
from memory.errors import Refused
from memory.events import Origin
from memory.store.carried import carried_event, store_replays
from memory.store.images import with_image_data
from memory.store.models import Run, StoredEvent
from memory.store.transcripts import transcript_of
from memory.transcript import CarriedLabel, CarriedReplay, Transcript


def whole_transcript(user: User, run: Run) -> Transcript:
    """The run with all its replays, and with the labels that `user` may read."""
    replays: list[CarriedReplay] = []
    positions: dict[int | None, tuple[int, int]] = {}
    for replay in run.replays.order_by("pk"):
        rows = list(replay.events.order_by("pk"))
        positions |= {row.pk: (len(replays), index) for index, row in enumerate(rows)}
        events = tuple(map(carried_event, rows))
        origin, sizes = cast(Origin, replay.origin), replay.context_sizes
        replays.append(CarriedReplay(replay.settings, replay.engine, origin, events, sizes))
    labels = labels_for(user).filter(run=run).prefetch_related("versions").order_by("pk")
    carried = tuple(_carried_label(label, positions) for label in labels)
    transcript = transcript_of(run)
    turns = with_image_data(run, transcript.turns)
    # The recorded events travel among the replays, where labels can point at them.
    return replace(transcript, turns=turns, events=(), replays=tuple(replays), labels=carried)


def _carried_label(label: Label, positions: dict[int | None, tuple[int, int]]) -> CarriedLabel:
    versions = sorted(label.versions.all(), key=lambda version: version.number)
    return CarriedLabel(
        label.kind,
        label.body,
        label.credit,
        label.origin,  # type: ignore[arg-type]
        label.turn,
        positions.get(label.event_id),
        positions.get(label.other_event_id),
        label.final,
        label.from_suggestion,
        tuple(version.body for version in versions[:-1]),
        label.created_at,
    )


@transaction.atomic
def store_carried(run: Run, transcript: Transcript, *, trusted: bool) -> list[str]:
    """Add the replays and labels that the run lacks. Returns why any label was left out.

    Anyone can write a file, so only a `trusted` one may say that a person made a label.
    """
    lock_labels(run)
    events = store_replays(run, transcript.replays)
    problems = []
    for label in transcript.labels:
        if not trusted:
            label = replace(label, origin="import", final=False)
        targets = (events[at[0]][at[1]] if at else None for at in (label.event, label.other_event))
        event, other = targets
        try:
            _store_label(label, Place(run, event.turn if event else label.turn, event, other))
        except Refused as refusal:
            problems.append(f"A label by {label.credit[:100]} was left out. {refusal}")
    return problems


def _store_label(carried: CarriedLabel, place: Place) -> None:
    """A label that the run has is left alone, as it may have been changed since the file was."""
    said = Label.objects.filter(run=place.run, kind=carried.kind, credit=carried.credit)
    there = said.filter(turn=place.turn, event=place.event, other_event=place.other_event)
    if (there if carried.origin == "import" else there.filter(final=carried.final)).exists():
        return
    earlier = [
        None if body is None else msgspec.to_builtins(parse_body(carried.kind, body))
        for body in carried.earlier_bodies
    ]
    body = parse_body(carried.kind, carried.body)
    label = save_credited_label(body, place, carried.origin, carried.credit, final=carried.final)
    label.version += len(earlier)
    label.versions.update(number=label.version)
    LabelVersion.objects.bulk_create(
        LabelVersion(label=label, number=number, body=was) for number, was in enumerate(earlier, 1)
    )
    label.from_suggestion = carried.from_suggestion
    label.created_at = carried.created_at or label.created_at
    label.save()


def has_been_worked_on(run: Run) -> bool:
    """Whether anything points at the run's turns that could not be made again."""
    asked = StoredEvent.objects.filter(replay__run=run, origin="asked")
    return Label.objects.filter(run=run).exists() or asked.exists()
