"""The runs that a query string picks, in its order. The run page walks the same list."""

from collections.abc import Container, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db.models import Count, F, Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce

from annotation.causes.grouping import Grouping
from annotation.models import StoredCause
from annotation.selection.filters import RunFilter, is_filter
from memory.store.compiled import compiled_once
from memory.store.models import Project, Run

SORTS: dict[str, Combinable] = {
    "turns": F("turn_count"),
    "tokens": F("opening_tokens") + F("tokens"),
    "errors": F("error_count"),
    **{name: Coalesce(name, -1e300) for name in ("cost", "duration", "reward")},
}
"""Each puts the largest first, and the unknown last. Ties, and an unsorted list, go by id."""
ON_THE_BAR = ("q", "outcome", "invalid", "batch", "cause", "reason", "review", "finding")
"""Filters with a control of their own. The others show as chips."""


def chosen_filters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    names = dict.fromkeys([*RunFilter.base_filters, *filter(is_filter, parameters)])
    return {name: parameters[name] for name in names if parameters.get(name)}


class Listing:
    def __init__(self, user: User, project: Project, parameters: Mapping[str, Any]) -> None:
        self.project = project
        self.filter = RunFilter(user, parameters, project)
        self.chosen = chosen_filters(parameters)
        self.sort = parameters["sort"] if parameters.get("sort") in SORTS else ""
        self.runs: QuerySet[Run] = self.filter.qs.order_by("pk")
        if self.sort:
            self.runs = self.runs.alias(sorted_by=SORTS[self.sort]).order_by("-sorted_by", "pk")

    @property
    def query_string(self) -> str:
        return urlencode(self.chosen | ({"sort": self.sort} if self.sort else {}))

    @property
    def run_query(self) -> str:
        """For the address of a listed run. It is never empty, since that means no list at all."""
        return self.query_string or "outcome="

    @cached_property
    def causes(self) -> Grouping | None:
        """Where they are worth the time and room: among failures, or once some are kept."""
        chosen = self.chosen
        is_of_failures = "cause" in chosen or chosen.get("outcome") == "failure"
        if is_of_failures or ("outcome" not in chosen and _a_kept_cause(self.project.pk)):
            return self.filter.groupings[0]
        return None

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
        (value,) = Run.objects.values_list(SORTS[self.sort]).get(pk=run.pk)
        return Q(sorted_by__gt=value) | Q(sorted_by=value, pk__lt=run.pk)


@compiled_once
def _a_kept_cause(project: int) -> QuerySet[StoredCause, Any]:
    return StoredCause.objects.filter(project=project).values_list("pk")[:1]
