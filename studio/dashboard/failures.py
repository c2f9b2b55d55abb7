"""Where runs go wrong: pivots by category, tool and position, and the commonest findings."""

from collections import Counter
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Count
from django.db.models.fields.json import KT

from annotation.labels.categories import category_titles
from annotation.labels.pivots import POSITION, POSITIONS, TOOL
from memory.findings import DETECTORS
from memory.store.models import StoredFinding
from studio.dashboard.bars import ORIGINS, OUTCOMES, Bar, Panel, commonest_first, with_outcome
from studio.dashboard.scope import DashboardScope


class PivotRow(NamedTuple):
    """The last three are named after the filters that ask for them."""

    run: int
    origin: str
    category: str
    pivot_tool: str
    pivot_position: str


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


def _pivots(scope: DashboardScope) -> list[PivotRow]:
    """One pass serves three charts. In SQL, each would repeat the access check and the joins."""
    columns = ("run", "origin", KT("body__category"), TOOL, POSITION)
    rows = scope.within(scope.filter.pivots).values_list(*columns)
    return [PivotRow._make((*row, POSITIONS[fifth])) for *row, fifth in rows]


def _runs_by(pivots: list[PivotRow], field: str, title: Callable[[str], str]) -> list[Bar]:
    marked = set(map(attrgetter(field, "origin", "run"), pivots))
    counts = Counter((key, origin) for key, origin, _ in marked)
    return [
        Bar(title(key), runs, runs, {field: key, "pivot_origin": origin}, ORIGINS[origin])
        for (key, origin), runs in sorted(counts.items())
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
