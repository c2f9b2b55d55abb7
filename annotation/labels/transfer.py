"""Replays and labels on their way between a stored run and a transcript, in both directions."""

from typing import NamedTuple, cast

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from msgspec.structs import replace

from annotation.kinds import NoPivot, Pivot, Rejection
from annotation.labels.access import labels_for
from annotation.labels.checks import Place, parse_body
from annotation.labels.saving import lock_labels, save_credited_label, withdraw_credited_label
from annotation.models import Item, Label, LabelVersion
from memory.engines.extractive import ExtractiveEngine
from memory.errors import Refused
from memory.events import Origin
from memory.store.carried import carried_event, store_replays
from memory.store.images import with_image_data
from memory.store.models import Run, StoredEvent
from memory.store.outcome_history import carried_history
from memory.store.transcripts import transcript_of
from memory.transcript import CarriedLabel, CarriedReplay, Transcript

VERDICTS = (Pivot.kind, NoPivot.kind)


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
    return replace(
        transcript,
        turns=turns,
        events=(),
        replays=tuple(replays),
        labels=carried,
        task_key=run.task_key,
        batches=tuple(run.batches.values_list("name", flat=True)),
        outcome_history=carried_history(run),
    )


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
        label.drafted_by,
    )


def untrusted(transcript: Transcript) -> Transcript:
    """Anyone can write a file, so only an owner's may say that a person did something."""
    if not (transcript.labels or transcript.outcome_history):
        return transcript
    return replace(
        transcript,
        labels=tuple(replace(label, origin="import", final=False) for label in transcript.labels),
        outcome_history=tuple(replace(change, credit="") for change in transcript.outcome_history),
    )


class LabelNotes(NamedTuple):
    """Sentences for an import's report."""

    left_out: list[str]
    corrected: list[str]
    overruled: list[str]


@transaction.atomic
def store_carried(run: Run, transcript: Transcript) -> LabelNotes:
    """Add the replays and labels that the run lacks, and take the labels that were corrected."""
    lock_labels(run)
    events = store_replays(run, transcript.replays)
    notes = LabelNotes([], [], [])
    in_file: list[Label] = []
    new_verdicts: dict[tuple[str, str], Label] = {}
    for carried in transcript.labels:
        places = (carried.event, carried.other_event)
        event, other = (events[at[0]][at[1]] if at else None for at in places)
        place = Place(run, event.turn if event else carried.turn, event, other)
        label = _stored_label(carried, place)
        was_missing = label is None or label.body is None
        try:
            if label is None:
                label = _add_label(carried, place)
            else:
                label = _correct_label(label, carried, place, notes, bool(transcript.task_key))
        except Refused as refusal:
            notes.left_out.append(f"A label by {carried.credit[:100]} was left out. {refusal}")
            continue
        in_file.append(label)
        if was_missing and label.body is not None and label.kind in VERDICTS and not label.final:
            new_verdicts[label.origin, label.credit] = label
    for verdict in new_verdicts.values():
        _withdraw_replaced(verdict, in_file, notes)
    return notes


def _stored_label(carried: CarriedLabel, place: Place) -> Label | None:
    said = Label.objects.filter(run=place.run, kind=carried.kind, credit=carried.credit)
    there = said.filter(turn=place.turn, event=place.event, other_event=place.other_event)
    if carried.kind == Rejection.kind:
        there = there.filter(drafted_by=str(carried.body.get("model")))
    return (there if carried.origin == "import" else there.filter(final=carried.final)).first()


def _correct_label(
    label: Label, carried: CarriedLabel, place: Place, notes: LabelNotes, is_download: bool
) -> Label:
    body = parse_body(carried.kind, carried.body)
    says = msgspec.json.decode(msgspec.json.encode(body))
    has_said = says in [version.body for version in label.versions.all()]
    is_old_download = is_download and has_said and len(carried.earlier_bodies) < label.version
    if says == label.body or is_old_download:
        return label
    name = f"The label by {label.credit[:100]}"
    if label.author_id or label.final or label.origin != carried.origin:
        notes.overruled.append(f"{name} differs in the file. What was decided here stands.")
        return label
    if label.body is not None:
        notes.corrected.append(f"{name} was corrected.")
    return save_credited_label(body, place, carried.origin, carried.credit)


def _withdraw_replaced(verdict: Label, in_file: list[Label], notes: LabelNotes) -> None:
    """A file that puts a pivot at another turn has moved it, and not added one."""
    said = Label.objects.filter(run=verdict.run_id, origin=verdict.origin, credit=verdict.credit)
    standing = said.filter(kind__in=VERDICTS, author=None, final=False, body__isnull=False)
    for label in standing.exclude(pk__in=[label.pk for label in in_file]):
        withdraw_credited_label(label)
        old, new = ("none" if one.turn is None else f"turn {one.turn}" for one in (label, verdict))
        notes.corrected.append(f"The pivot by {label.credit[:100]} moved from {old} to {new}.")


def _add_label(carried: CarriedLabel, place: Place) -> Label:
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
    label.drafted_by = body.model if isinstance(body, Rejection) else carried.drafted_by
    label.created_at = carried.created_at or label.created_at
    label.save()
    return label


def has_been_worked_on(run: Run) -> bool:
    """Whether anything points at the run's turns that could not be made again."""
    asked = StoredEvent.objects.filter(replay__run=run, origin="asked")
    return Label.objects.filter(run=run).exists() or asked.exists()


@transaction.atomic
def drop_outdated_replays(run: Run) -> None:
    """Of a run whose turns have changed. Those that cost money or were worked on stay."""
    lock_labels(run)
    labels = Label.objects.filter(run=run)
    worked_on = StoredEvent.objects.filter(replay__run=run).filter(
        Q(origin="asked")
        | Q(pk__in=labels.values("event"))
        | Q(pk__in=labels.values("other_event"))
        | Q(pk__in=Item.objects.filter(run=run).values("event"))
    )
    free = run.replays.filter(origin="replayed", engine=ExtractiveEngine.name)
    free.exclude(pk__in=list(worked_on.values_list("replay", flat=True))).delete()
