"""Two batches, paired by task. Attempts at one task are alike, so the task is the unit."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import fsum, sqrt
from typing import NamedTuple

from django.db.models import Avg, Count, F

from annotation.selection.requests import distinct_requests
from memory.grades.grade import group_title
from memory.store.id_lists import as_subquery
from memory.store.models import Batch, Run, StoredReason
from studio.batches.grid import IS_ATTEMPT

TAIL = 0.025


class BatchSide:
    """One batch's graded attempts, as run ids by task key."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.passed: dict[str, list[int]] = defaultdict(list)
        self.failed: dict[str, list[int]] = defaultdict(list)
        self.task_ids: dict[str, str] = {}
        self.invalid = self.unknown = 0
        rows = batch.runs.filter(IS_ATTEMPT).order_by("pk")
        for run_id, key, task_id, outcome, invalid in rows.values_list(
            "pk", "task_key", "task_id", "outcome", "invalid"
        ):
            if outcome == "unknown":
                self.invalid += bool(invalid)
                self.unknown += not invalid
            else:
                (self.passed if outcome == "success" else self.failed)[key].append(run_id)
                self.task_ids[key] = task_id

    def counts(self, key: str) -> tuple[int, int]:
        """How many attempts at the task passed, and how many were graded."""
        passed = len(self.passed.get(key, ()))
        return passed, passed + len(self.failed.get(key, ()))

    def rate(self, key: str) -> float:
        passed, graded = self.counts(key)
        return passed / graded


class Totals(NamedTuple):
    """Of one batch, on the paired tasks. The averages are per run, over the runs that have one."""

    rate: float | None
    runs: int
    cost: float | None
    duration: float | None
    turns: float | None
    tokens: float | None


class ReasonShift(NamedTuple):
    group: str
    title: str
    in_a: int
    in_b: int
    change: float
    """In the share of graded runs that have the reason."""


class ChangedTask(NamedTuple):
    before: Run
    after: Run
    """An attempt of each batch, one that passed and one that failed."""
    counts_before: tuple[int, int]
    counts_after: tuple[int, int]
    request: str
    reason: str


class BatchComparison:
    def __init__(self, a: Batch, b: Batch) -> None:
        self.a, self.b = BatchSide(a), BatchSide(b)
        self.paired = [key for key in self.a.task_ids if key in self.b.task_ids]
        self._rates = [[side.rate(key) for key in self.paired] for side in (self.a, self.b)]
        gaps = {
            k: after - before for k, before, after in zip(self.paired, *self._rates, strict=True)
        }
        changed = sorted((key for key in gaps if gaps[key]), key=lambda key: -abs(gaps[key]))
        self.better = [key for key in changed if gaps[key] > 0]
        self.worse = [key for key in changed if gaps[key] < 0]
        self.difference = _mean(list(gaps.values()))
        self.interval = _interval(list(gaps.values()))

    @property
    def only_in_a(self) -> int:
        return len(self.a.task_ids) - len(self.paired)

    @property
    def only_in_b(self) -> int:
        return len(self.b.task_ids) - len(self.paired)

    @property
    def is_clear(self) -> bool:
        """A t interval is too narrow where few tasks changed, and under six prove nothing."""
        low, high = self.interval or (0, 0)
        return low * high > 0 and 0.5 ** (len(self.better) + len(self.worse)) < TAIL

    def task_ids(self, keys: Sequence[str]) -> list[str]:
        """A task that the logs do not name goes by its key."""
        return [self.b.task_ids[key] or key for key in keys]

    @cached_property
    def totals(self) -> list[Totals]:
        found = []
        for side, rates in zip((self.a, self.b), self._rates, strict=True):
            ids = self._paired_runs(side.passed) + self._paired_runs(side.failed)
            averages = Run.objects.filter(pk__in=as_subquery(ids)).aggregate(
                a=Avg("cost"),
                b=Avg("duration"),
                c=Avg("turn_count"),
                d=Avg(F("opening_tokens") + F("tokens")),
            )
            found.append(Totals(_mean(rates), len(ids), *averages.values()))
        return found

    def reason_shifts(self) -> list[ReasonShift]:
        """The largest change first."""
        in_a, in_b = (self._reason_counts(side) for side in (self.a, self.b))
        runs_a, runs_b = (totals.runs for totals in self.totals)
        counts = ((group, in_a.get(group, 0), in_b.get(group, 0)) for group in sorted(in_a | in_b))
        shifts = [
            ReasonShift(g, group_title(g), a, b, b / runs_b - a / runs_a) for g, a, b in counts
        ]
        return sorted(shifts, key=lambda shift: (-abs(shift.change), -shift.in_b))

    def changes(self, keys: Sequence[str]) -> list[ChangedTask]:
        pairs = [
            (self.a.passed[key][0], self.b.failed[key][0])
            if self.b.rate(key) < self.a.rate(key)
            else (self.a.failed[key][0], self.b.passed[key][0])
            for key in keys
        ]
        runs = Run.objects.in_bulk([run_id for pair in pairs for run_id in pair])
        requests = distinct_requests([runs[after] for _, after in pairs])
        stored = StoredReason.objects.filter(run__in=runs).order_by("-pk")
        first_reasons = dict(stored.values_list("run", "reason"))
        found = []
        for key, (before, after) in zip(keys, pairs, strict=True):
            reason = first_reasons.get(before) or first_reasons.get(after)
            counts = self.a.counts(key), self.b.counts(key)
            summary = reason.summary if reason else ""
            found.append(ChangedTask(runs[before], runs[after], *counts, requests[after], summary))
        return found

    def _paired_runs(self, by_task: dict[str, list[int]]) -> list[int]:
        return [run_id for key in self.paired for run_id in by_task.get(key, ())]

    def _reason_counts(self, side: BatchSide) -> dict[str, int]:
        reasons = StoredReason.objects.filter(run__in=as_subquery(self._paired_runs(side.failed)))
        return dict(reasons.values_list("group").annotate(Count("run", distinct=True)))


def _mean(values: Sequence[float]) -> float | None:
    return fsum(values) / len(values) if values else None


def _interval(gaps: Sequence[float]) -> tuple[float, float] | None:
    """A 95% t interval for the mean."""
    from scipy.special import stdtrit

    mean, count = _mean(gaps), len(gaps)
    if mean is None:
        return None
    if max(gaps) - min(gaps) < 1e-9:
        # No variance, so no t interval. Up to this share of tasks could differ, yet go unsampled.
        unseen = 1 - TAIL ** (1 / count)
        return mean - unseen * (1 + mean), mean + unseen * (1 - mean)
    variance = fsum((gap - mean) ** 2 for gap in gaps) / (count - 1)
    margin = float(stdtrit(count - 1, 1 - TAIL)) * sqrt(variance / count)
    return max(-1.0, mean - margin), min(1.0, mean + margin)
