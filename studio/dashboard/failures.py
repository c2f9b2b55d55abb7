"""Where runs go wrong: pivots by category, tool and position, and the commonest findings."""

from collections.abc import Callable
from typing import NamedTuple

from django.db.models import Case, Count, Value, When
from django.db.models.fields.json import KT
from django.db.models.lookups import Exact

from annotation.labels.categories import category_titles
from annotation.labels.pivots import POSITION, POSITIONS, TOOL
from memory.findings import DETECTORS
from memory.store.models import StoredFinding
from studio.dashboard.bars import ORIGINS, OUTCOMES, Bar, Panel, commonest_first, with_outcome
from studio.dashboard.regrouping import regrouped
from studio.dashboard.scope import DashboardScope

BY = ("category", "pivot_tool", "pivot_position")
"""Named after the filters that ask for them."""


class PivotCount(NamedTuple):
    field: str
    key: str
    origin: str
    runs: int


def panels(scope: DashboardScope) -> list[Panel]:
    titles = category_titles(scope.project) | {"": "No category"}
    pivots = _pivots(scope)
    by_category = _runs_by(pivots, "category", lambda key: titles.get(key, key))
    by_tool = _runs_by(pivots, "pivot_tool", lambda tool: tool or "No tool call")
    by_position = _runs_by(pivots, "pivot_position", lambda span: f"{span.replace('-', '–')}%")
    origins = [*ORIGINS.values()]
    return [
        _findings(scope),
        Panel(
            "Pivots by category",
            commonest_first(by_category),
            "Runs with such a pivot. An adjudicator's stands for those that it settled.",
            series=origins,
        ),
        Panel(
            "Pivots by tool",
            commonest_first(by_tool),
            "Runs, by the first tool that the pivot calls.",
            series=origins,
        ),
        Panel(
            "Pivots by position",
            sorted(by_position, key=lambda bar: bar.name),
            "Runs, by how far through its turns the pivot comes.",
            series=origins,
        ),
    ]


def _pivots(scope: DashboardScope) -> list[PivotCount]:
    """One pass serves three charts, each of which would repeat the access check and the joins."""
    position = Case(
        *(When(Exact(POSITION, at), then=Value(span)) for at, span in enumerate(POSITIONS))
    )
    columns = ("run", "origin", KT("body__category"), TOOL, position)
    rows = scope.within(scope.filter.pivots).values_list(*columns)
    counts = (
        f"SELECT '{field}', {field}, origin, COUNT(DISTINCT run) FROM found GROUP BY 2, 3"
        for field in BY
    )
    query = f"{' UNION ALL '.join(counts)} ORDER BY 2, 3"
    return list(map(PivotCount._make, regrouped(rows, f"run, origin, {', '.join(BY)}", query)))


def _runs_by(pivots: list[PivotCount], field: str, title: Callable[[str], str]) -> list[Bar]:
    return [
        Bar(title(key), runs, runs, {field: key, "pivot_origin": origin}, ORIGINS[origin])
        for by, key, origin, runs in pivots
        if by == field
    ]


def _findings(scope: DashboardScope) -> Panel:
    findings = scope.within(
        StoredFinding.objects.filter(run__project=scope.project, run__invalid="")
    )
    counts = findings.values_list("kind", "run__outcome").annotate(Count("run", distinct=True))
    bars = (
        Bar(DETECTORS[kind].title, runs, runs, {"finding": kind, **with_outcome(outcome)}, title)
        for kind, outcome, runs in counts
        if kind in DETECTORS
        for title in [OUTCOMES[outcome]]
    )
    return Panel(
        "Commonest findings",
        commonest_first(bars),
        "Runs with each finding. Findings are noticed by rule, and nobody has checked them.",
        series=[OUTCOMES[outcome] for outcome in ("failure", "success", "unknown")],
    )
