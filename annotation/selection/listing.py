"""The runs that a query string picks, in its order. The run page walks the same list."""

from collections.abc import Container, Mapping
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db.models import Count, F, Q, QuerySet
from django.forms import BoundField

from annotation.selection.filters import RunFilter
from memory.store.models import Project, Run

SORTS = {"turns": "turn_count", "tokens": "all_tokens", "errors": "error_count"}
"""Each puts the largest first. Ties, and an unsorted list, go by id."""
ON_THE_BAR = ("q", "outcome", "review", "finding")
"""Filters with a control of their own. The others show as chips."""


def chosen_filters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: parameters[name] for name in RunFilter.base_filters if parameters.get(name)}


class Listing:
    def __init__(self, user: User, project: Project, parameters: Mapping[str, Any]) -> None:
        self.filter = RunFilter(user, parameters, project)
        self.chosen = chosen_filters(parameters)
        self.sort = parameters["sort"] if parameters.get("sort") in SORTS else ""
        order = [f"-{SORTS[self.sort]}", "pk"] if self.sort else ["pk"]
        sortable = self.filter.qs.alias(all_tokens=F("opening_tokens") + F("tokens"))
        self.runs: QuerySet[Run] = sortable.order_by(*order)

    @property
    def query_string(self) -> str:
        return urlencode(self.chosen | ({"sort": self.sort} if self.sort else {}))

    @property
    def run_query(self) -> str:
        """For the address of a listed run. It is never empty, since that means no list at all."""
        return self.query_string or "outcome="

    def selects(self) -> list[BoundField]:
        return [self.filter.form["review"], self.filter.form["finding"]]

    def chips(self, besides: Container[str] = ON_THE_BAR) -> list[tuple[str, str, str]]:
        """Each other filter's title and value, and the query string without it."""
        return [
            (
                self.filter.filters[name].label,
                self.filter.in_words(name),
                urlencode({other: kept for other, kept in self.chosen.items() if other != name}),
            )
            for name in self.chosen
            if name not in besides
        ]

    def position(self, run: Run) -> dict[str, int]:
        """How many listed runs come `before` and `after` this one, which need not be listed."""
        before = self._before(run)
        others = self.runs.exclude(pk=run.pk)
        return others.aggregate(
            before=Count("pk", filter=before), after=Count("pk", filter=~before)
        )

    def following(self, run: Run) -> Run | None:
        return self.runs.exclude(self._before(run)).exclude(pk=run.pk).first()

    def preceding(self, run: Run) -> Run | None:
        return self.runs.filter(self._before(run)).last()

    def _before(self, run: Run) -> Q:
        if not self.sort:
            return Q(pk__lt=run.pk)
        field = SORTS[self.sort]
        value = getattr(run, field)
        return Q(**{f"{field}__gt": value}) | Q(**{field: value}, pk__lt=run.pk)
