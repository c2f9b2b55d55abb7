"""How a set of runs fails, for the top of a page."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.urls import reverse

from memory.store.grades import ReasonCount, count_reasons
from memory.store.models import Project, Run


class ReasonRow(NamedTuple):
    title: str
    runs: int
    link: str


def failure_summary(
    project: Project, runs: QuerySet[Run], chosen: Mapping[str, Any], most: int
) -> dict[str, Any]:
    """`chosen` are the filters that gave `runs`. Invalid runs are counted apart."""
    failed = runs.filter(outcome="failure")
    ways = reason_rows(project, count_reasons(failed), {**chosen, "outcome": "failure"})
    invalid = runs.filter(outcome="unknown").exclude(invalid="")
    return {
        "project": project,
        "failed": failed.count(),
        "unexplained": failed.filter(reasons__isnull=True).count(),
        "ways": ways[:most],
        "other_ways": ways[most:100],
        "commonest": ways[0].runs if ways else 0,
        "not_graded": reason_rows(project, count_reasons(invalid), chosen)[:most],
    }


def reason_rows(
    project: Project, counts: Iterable[ReasonCount], chosen: Mapping[str, Any]
) -> list[ReasonRow]:
    address = reverse("project", args=[project.slug])
    return [
        ReasonRow(one.title, one.runs, f"{address}?{urlencode({**chosen, 'reason': one.group})}")
        for one in counts
        # An address holds one reason, so it cannot ask for the runs that have two.
        if chosen.get("reason", "") in ("", one.group, one.group.partition(":")[0])
    ]
