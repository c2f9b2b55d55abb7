"""Where runs go wrong: pivots by category, tool and position, and the commonest findings."""

from collections.abc import Callable
from typing import Any

from django.db.models import Count, Expression
from django.db.models.fields.json import KT

from annotation.categories import category_titles
from annotation.pivots import POSITION, POSITIONS, TOOL
from memory.findings import DETECTORS
from memory.store.models import StoredFinding
from studio.dashboard.bars import ORIGINS, OUTCOMES, Bar, Panel, commonest_first
from studio.dashboard.scope import Filters, Scope

NO_PIVOTS = "No pivot is marked on these runs. Open a failed run and mark one."


def panels(scope: Scope) -> list[Panel]:
    titles = category_titles(scope.project) | {"": "No category"}
    by_category = _pivots(
        scope, KT("body__category"), lambda key: (titles.get(key, key), {"category": key})
    )
    by_tool = _pivots(scope, TOOL, lambda tool: (tool or "No tool call", {"pivot_tool": tool}))
    by_position = _pivots(scope, POSITION, _fifth)
    origins = [*ORIGINS.values()]
    return [
        _findings(scope),
        Panel(
            "Pivots by category",
            commonest_first(by_category),
            "Runs with such a pivot. An adjudicator's stands for those that it settled.",
            NO_PIVOTS,
            series=origins,
        ),
        Panel(
            "Pivots by tool",
            commonest_first(by_tool),
            "Runs, by the first tool that the pivot calls.",
            NO_PIVOTS,
            series=origins,
        ),
        Panel(
            "Pivots by position",
            sorted(by_position, key=lambda bar: bar.name),
            "Runs, by how far through its turns the pivot comes.",
            NO_PIVOTS,
            series=origins,
        ),
    ]


def _fifth(index: int) -> tuple[str, Filters]:
    return f"{POSITIONS[index].replace('-', '–')}%", {"pivot_position": POSITIONS[index]}


def _pivots(scope: Scope, by: Expression, group: Callable[[Any], tuple[str, Filters]]) -> list[Bar]:
    pivots = scope.within(scope.filter.pivots).annotate(key=by)
    counts = pivots.values_list("key", "origin").annotate(Count("run", distinct=True))
    return [
        Bar(name, runs, runs, {**filters, "pivot_origin": origin}, ORIGINS[origin])
        for key, origin, runs in counts
        for name, filters in [group(key)]
    ]


def _findings(scope: Scope) -> Panel:
    findings = scope.within(StoredFinding.objects.filter(run__project=scope.project))
    counts = findings.values_list("kind", "run__outcome").annotate(Count("run", distinct=True))
    bars = (
        Bar(DETECTORS[kind].title, runs, runs, {"finding": kind, "outcome": outcome}, title)
        for kind, outcome, runs in counts
        for title in [OUTCOMES[outcome]]
    )
    return Panel(
        "Commonest findings",
        commonest_first(bars),
        "Runs with each finding. Findings are noticed by rule, and nobody has checked them.",
        "Nothing was noticed in these runs. Findings come with a run's first replay.",
        series=[OUTCOMES[outcome] for outcome in ("failure", "success", "unknown")],
    )
