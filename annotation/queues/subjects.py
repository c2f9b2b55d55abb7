"""Choosing what goes into a queue: runs, or their recalls."""

import random
from typing import NamedTuple

from django.db.models import Q, QuerySet

from annotation.models import Queue
from annotation.selection.listing import Listing
from memory.store.models import Replay, Run, StoredEvent
from memory.store.replays import newest_ids
from memory.store.rewriting import without_earlier_readings


class Subject(NamedTuple):
    """What an item is about."""

    run_id: int
    event_id: int | None = None


def runs_to_queue(listing: Listing) -> QuerySet[Run]:
    """Invalid runs only where the filter asks for them, and never a log's earlier reading."""
    if listing.chosen.get("invalid") == "true":
        return without_earlier_readings(listing.runs)
    return listing.runs.filter(invalid="")


def recalls_of(runs: QuerySet[Run]) -> QuerySet[StoredEvent]:
    """The recalls of each run's newest replay, and those that its agent really had."""
    replays = Replay.objects.filter(run__in=runs.values("pk"))
    shown = replays.filter(Q(pk__in=newest_ids(replays)) | Q(origin="recorded"))
    return StoredEvent.objects.filter(replay__in=shown, kind="recall")


def subjects_of(runs: QuerySet[Run], kind: str, sample: int | None = None) -> list[Subject]:
    """The runs or their recalls, in the order of `runs`; or a random `sample` of them."""
    subjects = [Subject(run_id) for run_id in runs.values_list("pk", flat=True)]
    if kind == Queue.Kind.RECALLS:
        order = {subject.run_id: position for position, subject in enumerate(subjects)}
        recalls = recalls_of(runs).order_by("turn", "pk").values_list("replay__run", "pk")
        subjects = sorted(map(Subject._make, recalls), key=lambda s: order.get(s.run_id, 0))
    if sample and sample < len(subjects):
        return [subjects[index] for index in sorted(random.sample(range(len(subjects)), sample))]
    return subjects
