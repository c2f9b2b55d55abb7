"""Pivot tests as rates with intervals: each by itself, and in total by cause."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.contrib.auth.models import User

from annotation.causes.grouping import Grouping
from annotation.labels.categories import category_titles
from annotation.models import PivotTest
from annotation.models.pivot_test import SampleCounts
from annotation.pivot_tests.pivots import MarkedPivot
from memory.rollouts.statistics import MeanEstimate, average, rate
from memory.store.models import Project


class SampleRate(NamedTuple):
    title: str
    reminded: bool
    counts: SampleCounts
    rate: MeanEstimate | None


class CauseTotal(NamedTuple):
    title: str
    pivots: int
    helped: int
    without_reminder: MeanEstimate
    with_reminder: MeanEstimate


class TotalsTable(NamedTuple):
    model: str
    are_drafts: bool
    whole: CauseTotal | None
    causes: list[CauseTotal]
    left_out: int
    """Tests with no scored sample one way or the other."""


def rates_of(test: PivotTest) -> list[SampleRate]:
    ways = [("Without", False, test.without_reminder), ("With", True, test.with_reminder)]
    return [
        SampleRate(title, reminded, counts, rate(counts.rewards) if counts.scored else None)
        for title, reminded, counts in ways[: 2 if test.reminder else 1]
    ]


def totals_by_cause(
    user: User, project: Project, pivots: Sequence[MarkedPivot]
) -> list[TotalsTable]:
    """Models are never pooled, nor drafts with people's pivots. Samples of one pivot are alike, so
    each pivot counts once."""
    if not (tested := [pivot for pivot in pivots if pivot.reminder and pivot.tests]):
        return []
    causes, titles = Grouping(user, project).by_run, category_titles(project)
    tables: dict[tuple[bool, str], list[tuple[str, PivotTest]]] = defaultdict(list)
    for pivot in tested:
        if cause := causes.get(pivot.label.run_id):
            title = cause.name
        else:  # Only a failure has a cause.
            category = (pivot.label.body or {}).get("category") or "none"
            title = f"Category: {titles.get(category, category)}"
        for test in pivot.tests:
            tables[pivot.is_draft, test.model].append((title, test))
    return [_table(model, drafts, tables[drafts, model]) for drafts, model in sorted(tables)]


def _table(model: str, are_drafts: bool, tests: Sequence[tuple[str, PivotTest]]) -> TotalsTable:
    by_cause = defaultdict(list)
    for cause, test in tests:
        if test.change is not None:
            by_cause[cause].append(test)
    usable = [test for same in by_cause.values() for test in same]
    causes = [_total(cause, same) for cause, same in by_cause.items()]
    causes.sort(key=lambda total: (-total.pivots, total.title))
    whole = _total("All", usable) if usable else None
    return TotalsTable(model, are_drafts, whole, causes, len(tests) - len(usable))


def _total(title: str, tests: Sequence[PivotTest]) -> CauseTotal:
    return CauseTotal(
        title,
        len(tests),
        sum(test.helped for test in tests),
        average({str(test.pk): test.without_reminder.rewards for test in tests}),
        average({str(test.pk): test.with_reminder.rewards for test in tests}),
    )
