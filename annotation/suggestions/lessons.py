"""What a project's pivot labels teach the ranker, as far as one person may see them."""

import hashlib
import zlib
from collections import defaultdict
from datetime import datetime
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import msgspec
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db.models import QuerySet

from annotation.labels.access import has_labels, labels_for
from annotation.labels.pivots import standing_pivots
from annotation.models import Label
from annotation.models.clues import Clues
from annotation.suggestions.clues import strengths
from annotation.suggestions.grade_clues import add_reasons
from annotation.suggestions.stored import ClueStore
from annotation.suggestions.weights import DEFAULT, RankingExample, Weights, learn
from memory.store.models import Project, Run, StoredReason
from memory.store.request_cache import once_per_request

FOLDS = 10
MAX_LABELS = 400
MAX_TURNS = 10_000
MAX_RUN_TURNS = 2_000
"""A longer run would take the room of hundreds, and teach no more than one."""
ID_STRIDE = 64
"""Past `MAX_LABELS`, ids stand in for a count, which would have to read every label."""
CACHE_SECONDS = 900
"""Weights follow labels at once, and new successes within this time."""

Mark = tuple[int, datetime]
"""A label's id, and when it last changed."""


def fold_of(run: Run) -> int:
    """A run is ranked with what the other folds taught, so never by its own task's labels."""
    return zlib.crc32(run.task_key.encode()) % FOLDS


def marked_pivots(user: User, project: Project) -> QuerySet[Label]:
    """People's and imported pivots, newest first."""
    pivots = standing_pivots(labels_for(user).filter(project=project))
    return pivots.filter(turn__gt=0).exclude(origin="model").order_by("-pk")


def newest(pivots: QuerySet[Label], count: int) -> list[Mark]:
    return list(pivots.values_list("pk", "updated_at")[:count])


class LabelledRuns:
    """The runs of some labels that the user may read. Nothing is read until it is needed."""

    def __init__(self, user: User, marks: list[Mark]) -> None:
        self.user, self.marks = user, marks

    @cached_property
    def labels(self) -> dict[Run, list[Label]]:
        """The newest, as many as keep the work small."""
        labels = Label.objects.filter(pk__in=[pk for pk, _ in self.marks]).order_by("-pk")
        by_run: dict[Run, list[Label]] = defaultdict(list)
        for label in labels.select_related("run").defer("body"):
            by_run[label.run].append(label)
        kept, room = {}, MAX_TURNS
        for run, own in by_run.items():
            if run.turn_count <= min(room, MAX_RUN_TURNS):
                kept[run] = own
                room -= run.turn_count
        return kept

    @cached_property
    def clues(self) -> dict[int, Clues]:
        clues = ClueStore(list(self.labels)).load()
        reasons = StoredReason.objects.filter(run__in=self.labels).order_by("run", "pk")
        for run_id, rows in groupby(reasons.values_list("run", "reason"), itemgetter(0)):
            add_reasons(clues[run_id], map(itemgetter(1), rows))
        return clues

    def weights(self, without_fold: int | None) -> Weights:
        def fit() -> Weights:
            return learn(
                [
                    RankingExample(
                        strengths(self.clues[run.pk]), tuple(label.turn or 0 for label in own)
                    )
                    for run, own in self.labels.items()
                    if fold_of(run) != without_fold
                ]
            )

        if not self.marks:
            return DEFAULT
        digest = hashlib.sha256(msgspec.json.encode(self.marks)).hexdigest()
        return cache.get_or_set(f"weights:{digest}:{without_fold}", fit, CACHE_SECONDS) or {}


@once_per_request
def lessons(user: User, project: Project) -> LabelledRuns:
    """What to learn from. It moves on once labels have grown by about a tenth, not at each one."""
    if not has_labels(project):
        return LabelledRuns(user, [])
    marks = newest(marked_pivots(user, project), MAX_LABELS + ID_STRIDE)
    if len(marks) > MAX_LABELS:
        last = marks[0][0] - marks[0][0] % ID_STRIDE
        return LabelledRuns(user, [mark for mark in marks if mark[0] <= last][:MAX_LABELS])
    waiting = len(marks) % 2 ** max(len(marks).bit_length() - 4, 0)
    return LabelledRuns(user, marks[waiting:])
