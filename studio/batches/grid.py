"""Tasks by attempts and batches."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Min, Q, QuerySet

from annotation.selection.requests import distinct_requests
from memory.grades.grade import group_title
from memory.store.batches import NO_BATCH
from memory.store.id_lists import as_subquery
from memory.store.models import Batch, Run, StoredReason

BATCHES_SHOWN = 8
ATTEMPTS_SHOWN = 16
ATTEMPTS_IN_A_ROW = 40
PATTERNS = {
    "fails": "Always fails",
    "flaky": "Flaky",
    "differs": "Differs by batch",
    "passes": "Always passes",
    "ungraded": "Not graded",
}
IS_ATTEMPT = Q(parent_source_id="")
"""A sub-agent's run is a part of its parent's attempt."""


@dataclass(slots=True)
class Tally:
    passed: int = 0
    failed: int = 0
    invalid: int = 0
    runs: int = 0

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def rate(self) -> float | None:
        return self.passed / self.graded if self.graded else None


@dataclass(slots=True)
class TaskResults:
    key: str
    first_run: int
    passed: int = 0
    failed: int = 0
    is_flaky: bool = False
    """It both passed and failed within one batch."""

    @property
    def pattern(self) -> str:
        if self.passed and self.failed:
            return "flaky" if self.is_flaky else "differs"
        return "passes" if self.passed else "fails" if self.failed else "ungraded"

    @property
    def order(self) -> tuple[float, int, int]:
        graded = self.passed + self.failed
        return self.passed / graded if graded else 2, -self.failed, self.first_run


class GridColumn(NamedTuple):
    name: str
    batch: Batch | None
    tally: Tally


class GridCell(NamedTuple):
    batch_name: str
    attempts: list[Run]
    more: int
    passed: int
    graded: int


class GridRow(NamedTuple):
    task: TaskResults
    run: Run
    request: str
    cells: list[GridCell]
    reason: str
    """The commonest among its failed attempts."""


class TaskGrid:
    def __init__(self, runs: QuerySet[Run], batches: Sequence[Batch], *, unbatched: bool) -> None:
        """A column for each of these batches that has some of the runs, and one for no batch."""
        shown = Q(batches__in=batches) | (Q(batches=None) if unbatched else Q())
        # By ids, since a filter on batches would otherwise share its join with the columns.
        self.runs = Run.objects.filter(IS_ATTEMPT, shown, pk__in=runs.values("pk"))
        counts = self.runs.values_list("task_key", "batches").annotate(
            passed=Count("pk", filter=Q(outcome="success")),
            failed=Count("pk", filter=Q(outcome="failure")),
            not_valid=Count("pk", filter=~Q(invalid="")),
            all=Count("pk"),
            first_run=Min("pk"),
        )
        tasks: dict[str, TaskResults] = {}
        tallies: dict[int | None, Tally] = defaultdict(Tally)
        for key, batch_id, passed, failed, invalid, count, first_run in counts:
            task = tasks.get(key) or tasks.setdefault(key, TaskResults(key, first_run))
            task.passed, task.failed = task.passed + passed, task.failed + failed
            task.is_flaky |= bool(passed and failed)
            tally = tallies[batch_id]
            tally.passed, tally.failed = tally.passed + passed, tally.failed + failed
            tally.invalid, tally.runs = tally.invalid + invalid, tally.runs + count
        self.tasks = sorted(tasks.values(), key=lambda task: task.order)
        self.columns = [GridColumn(b.name, b, tallies[b.pk]) for b in batches if b.pk in tallies]
        if None in tallies:
            self.columns.append(GridColumn(NO_BATCH, None, tallies[None]))

    def patterns(self) -> list[tuple[str, str, int]]:
        counts = Counter(task.pattern for task in self.tasks)
        return [(key, title, counts[key]) for key, title in PATTERNS.items() if counts[key]]

    def rows(self, tasks: Sequence[TaskResults]) -> list[GridRow]:
        of_tasks = self.runs.filter(task_key__in=[task.key for task in tasks])
        attempts: dict[tuple[str, int | None], dict[int, str]] = defaultdict(dict)
        rows = of_tasks.values_list("task_key", "batches", "pk", "outcome")
        for key, batch_id, run_id, outcome in rows:
            attempts[key, batch_id][run_id] = outcome
        most = min(ATTEMPTS_SHOWN, ATTEMPTS_IN_A_ROW // max(len(self.columns), 1))
        shown = {place: sorted(ids)[:most] for place, ids in attempts.items()}
        shown_ids = as_subquery(run_id for ids in shown.values() for run_id in ids)
        light = Run.objects.only("task_id", "attempt", "outcome", "invalid")
        runs = {run.pk: run for run in light.filter(pk__in=shown_ids)}
        firsts = Run.objects.in_bulk([task.first_run for task in tasks])
        requests = distinct_requests(list(firsts.values()))
        reasons = _commonest_reasons(
            [pk for ids in attempts.values() for pk, outcome in ids.items() if outcome == "failure"]
        )

        def cell(task: TaskResults, column: GridColumn) -> GridCell:
            place = task.key, column.batch.pk if column.batch else None
            ids = shown.get(place, [])
            outcomes = Counter(attempts[place].values())
            passed, graded = outcomes["success"], outcomes["success"] + outcomes["failure"]
            more = outcomes.total() - len(ids)
            return GridCell(column.name, [runs[pk] for pk in ids], more, passed, graded)

        return [
            GridRow(
                task,
                firsts[task.first_run],
                requests[task.first_run],
                [cell(task, column) for column in self.columns],
                reasons.get(task.key, ""),
            )
            for task in tasks
        ]


def _commonest_reasons(run_ids: Sequence[int]) -> dict[str, str]:
    reasons = StoredReason.objects.filter(run__in=as_subquery(run_ids))
    counts = reasons.values_list("run__task_key", "group").annotate(
        runs=Count("run", distinct=True), first=Min("pk")
    )
    return {key: group_title(group) for key, group, *_ in counts.order_by("runs", "-first")}
