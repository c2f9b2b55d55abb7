"""Keeps each run's clues, so that neither a page nor learning has to read the run again."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Window
from django.db.models.functions import RowNumber

from annotation.models.clues import Clues, StoredClues
from annotation.suggestions.clues import gather
from memory.store.findings import findings_of, findings_version
from memory.store.models import Run
from memory.store.turns import load_turns
from memory.store.versions import version_of

MAX_SUCCESSES = 4


def clues_version() -> int:
    return version_of("annotation.suggestions") ^ findings_version()


class ClueStore:
    """The clues of some runs of one project."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self._successes = _successes_by_task(runs)
        self.bases = {run.pk: self._basis(run) for run in runs}

    def load(self) -> dict[int, Clues]:
        """Writes nothing: clues that are missing or stale are worked out for this once."""
        rows = StoredClues.objects.filter(run__in=self.bases)
        fresh = {row.pk: row.clues for row in rows if row.basis == self.bases[row.pk]}
        return fresh | {run.pk: self._gather(run) for run in self.runs if run.pk not in fresh}

    def store(self) -> None:
        stored = dict(StoredClues.objects.filter(run__in=self.bases).values_list("run", "basis"))
        new = [
            StoredClues(run=run, basis=self.bases[run.pk], clues=self._gather(run))
            for run in self.runs
            if stored.get(run.pk) != self.bases[run.pk]
        ]
        StoredClues.objects.bulk_create(
            new, update_conflicts=True, unique_fields=["run"], update_fields=["basis", "clues"]
        )

    def _compared_with(self, run: Run) -> list[Run]:
        return [] if run.outcome == "success" else self._successes[run.task_key]

    def _basis(self, run: Run) -> str:
        sizes = (f"{read.pk}:{read.message_count}" for read in (run, *self._compared_with(run)))
        return f"{clues_version()} {' '.join(sizes)}"

    def _gather(self, run: Run) -> Clues:
        successes = [load_turns(success) for success in self._compared_with(run)]
        return gather(load_turns(run), findings_of(run), successes)


def compared_with(runs: Sequence[Run]) -> set[int]:
    """The ids of the successes with which other attempts at these runs' tasks are compared."""
    return {success.pk for own in _successes_by_task(runs).values() for success in own}


def _successes_by_task(runs: Sequence[Run]) -> dict[str, list[Run]]:
    successes = Run.objects.filter(
        project__in={run.project_id for run in runs},
        task_key__in={run.task_key for run in runs},
    ).exclude(outcome__in=("failure", "unknown"))  # So SQLite picks the index of tasks.
    by_task: dict[str, list[Run]] = defaultdict(list)
    # The window takes long to build, and one task needs none.
    if runs[1:]:
        place = Window(RowNumber(), partition_by="task_key", order_by="pk")
        successes = successes.annotate(place=place).filter(place__lte=MAX_SUCCESSES)
    first = successes.only("task_key", "message_count").order_by("pk")
    for success in first[: MAX_SUCCESSES * len(runs)]:
        by_task[success.task_key].append(success)
    return by_task
