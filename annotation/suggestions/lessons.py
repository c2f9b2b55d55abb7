"""What a project's pivot labels teach the ranker, as far as one person may see them."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import cast

from django.contrib.auth.models import User
from django.core.cache import cache
from django.db.models import Exists, OuterRef, QuerySet

from annotation.door import labels_for
from annotation.kinds import Pivot
from annotation.models import Label
from annotation.suggestions.clues import Clues, strengths
from annotation.suggestions.reading import Clue
from annotation.suggestions.stored import ClueStore
from annotation.suggestions.weights import DEFAULT, Example, Weights, learn
from memory.prose import quoted
from memory.store.models import Project, Run

FOLDS = 10
MAX_LABELS = 400
MAX_TURNS = 10_000
CACHE_SECONDS = 3_600


def fold_of(run: Run) -> int:
    """A run is ranked with what the other folds taught, so never by its own task's labels."""
    return zlib.crc32(run.task_key.encode()) % FOLDS


def marked_pivots(user: User, project: Project) -> QuerySet[Label]:
    """People's and imported pivots, oldest first. An adjudicator's stands for those it settled."""
    labels = labels_for(user).filter(project=project)
    settled = labels.filter(run=OuterRef("run"), final=True, kind__in=("pivot", "no_pivot"))
    pivots = labels.filter(kind=Pivot.kind, turn__gt=0).exclude(origin="model")
    return pivots.exclude(Exists(settled), final=False).order_by("pk")


def model_verdicts(user: User, runs: Iterable[Run]) -> QuerySet[Label]:
    return labels_for(user).filter(run__in=runs, kind=Pivot.kind, origin="model").order_by("pk")


class LabelledRuns:
    """The runs of the newest of some labels, as many as keep the work small."""

    def __init__(self, user: User, labels: Sequence[Label]) -> None:
        by_run: dict[Run, list[Label]] = defaultdict(list)
        for label in reversed(labels):
            by_run[label.run].append(label)
        sizes = accumulate(run.turn_count for run in by_run)
        self.labels = {
            run: own
            for (run, own), size in zip(by_run.items(), sizes, strict=True)
            if size <= MAX_TURNS
        }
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
    count = pivots.count()
    count -= count % 2 ** max(count.bit_length() - 4, 0)
    return newest(user, pivots, count)


def newest(user: User, pivots: QuerySet[Label], count: int) -> LabelledRuns:
    """The runs of the last labels among the first `count`."""
    window = pivots.select_related("run").defer("body")[max(count - MAX_LABELS, 0) : count]
    return LabelledRuns(user, list(window))


def add_verdicts(clues: Clues, verdicts: Iterable[Label]) -> None:
    """Add the pivots that models chose to a run's clues."""
    for verdict in verdicts:
        pivot = cast(Pivot, verdict.says)
        if 0 < (turn := verdict.turn or 0) <= len(clues):
            reason = f"The model {verdict.credit} chose this turn: {quoted(pivot.note, 300)}"
            evidence = () if pivot.evidence_turn is None else (pivot.evidence_turn,)
            clues[turn - 1]["model"] = Clue(turn, 1, reason, evidence)
