"""What a project's pivot labels teach the ranker, as far as one person may see them."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import cast

from django.contrib.auth.models import User
from django.core.cache import cache
from django.db.models import QuerySet

from annotation.door import labels_for
from annotation.kinds import Pivot
from annotation.models import Label
from annotation.pivots import standing_pivots
from annotation.suggestions.clues import Clues, strengths
from annotation.suggestions.reading import Clue
from annotation.suggestions.stored import ClueStore
from annotation.suggestions.weights import DEFAULT, Example, Weights, learn
from memory.prose import quoted
from memory.store.models import Project, Run

FOLDS = 10
MAX_LABELS = 400
MAX_TURNS = 10_000
MAX_RUN_TURNS = 2_000
"""A longer run would take the room of hundreds, and teach no more than one."""
ID_STRIDE = 64
"""Past `MAX_LABELS`, ids stand in for a count, which would have to read every label."""
CACHE_SECONDS = 3_600
NEEDED = (
    *("turn", "origin", "from_suggestion", "run__project", "run__task_key", "run__outcome"),
    *("run__turn_count", "run__message_count", "run__findings_cover"),
)


def fold_of(run: Run) -> int:
    """A run is ranked with what the other folds taught, so never by its own task's labels."""
    return zlib.crc32(run.task_key.encode()) % FOLDS


def marked_pivots(user: User, project: Project) -> QuerySet[Label]:
    """People's and imported pivots, newest first."""
    pivots = standing_pivots(labels_for(user).filter(project=project))
    return pivots.filter(turn__gt=0).exclude(origin="model").order_by("-pk")


def model_verdicts(user: User, runs: Iterable[Run]) -> QuerySet[Label]:
    return labels_for(user).filter(run__in=runs, kind=Pivot.kind, origin="model").order_by("pk")


class LabelledRuns:
    """The runs of the newest of some labels, as many as keep the work small."""

    def __init__(self, user: User, pivots: QuerySet[Label]) -> None:
        by_run: dict[Run, list[Label]] = defaultdict(list)
        for label in pivots.select_related("run").only(*NEEDED)[:MAX_LABELS]:
            by_run[label.run].append(label)
        self.labels: dict[Run, list[Label]] = {}
        room = MAX_TURNS
        for run, own in by_run.items():
            if run.turn_count <= min(room, MAX_RUN_TURNS):
                self.labels[run] = own
                room -= run.turn_count
        self._store = ClueStore(list(self.labels))
        self._verdicts = list(model_verdicts(user, self.labels))

    @cached_property
    def clues(self) -> dict[int, Clues]:
        clues = self._store.load()
        for verdict in self._verdicts:
            add_verdicts(clues[verdict.run_id], [verdict])
        return clues

    @cached_property
    def digest(self) -> str:
        labels = [*self._verdicts, *(label for own in self.labels.values() for label in own)]
        facts = (self._store.bases, [(label.run_id, label.turn, label.origin) for label in labels])
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def weights(self, without_fold: int | None) -> Weights:
        def fit() -> Weights:
            return learn(
                [
                    Example(strengths(self.clues[run.pk]), tuple(label.turn or 0 for label in own))
                    for run, own in self.labels.items()
                    if fold_of(run) != without_fold
                ]
            )

        if not self.labels:
            return DEFAULT
        return cache.get_or_set(f"weights:{self.digest}:{without_fold}", fit, CACHE_SECONDS) or {}


def lessons(user: User, project: Project) -> LabelledRuns:
    """What to learn from. It moves on once labels have grown by about a tenth, not at each one."""
    pivots = marked_pivots(user, project)
    ids = list(pivots.values_list("pk", flat=True)[:MAX_LABELS])
    if len(ids) == MAX_LABELS:
        pivots = pivots.filter(pk__lte=ids[0] - ids[0] % ID_STRIDE)
    elif waiting := len(ids) % 2 ** max(len(ids).bit_length() - 4, 0):
        pivots = pivots.filter(pk__lte=ids[waiting])
    return LabelledRuns(user, pivots)


def add_verdicts(clues: Clues, verdicts: Iterable[Label]) -> None:
    """Add the pivots that models chose to a run's clues."""
    for verdict in verdicts:
        pivot = cast(Pivot, verdict.says)
        if 0 < (turn := verdict.turn or 0) <= len(clues):
            reason = f"The model {verdict.credit} chose this turn: {quoted(pivot.note, 300)}"
            evidence = () if pivot.evidence_turn is None else (pivot.evidence_turn,)
            clues[turn - 1]["model"] = Clue(turn, 1, reason, evidence)
