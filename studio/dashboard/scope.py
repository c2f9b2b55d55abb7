"""The runs that a dashboard is about, and the way from a part of them to its list."""

from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db.models import Model, Q, QuerySet
from django.urls import reverse

from annotation.selection.filters import NOT_GIVEN
from annotation.selection.listing import Listing
from memory.store.id_lists import as_subquery
from memory.store.models import Project

Row = TypeVar("Row", bound=Model)
Filters = Mapping[str, str | int]


class DashboardScope:
    """The query string is that of a list of runs."""

    def __init__(self, user: User, project: Project, parameters: Mapping[str, Any]) -> None:
        self.project = project
        self.listing = Listing(user, project, parameters)
        self.filter = self.listing.filter
        self.runs = self.filter.qs
        if self.listing.chosen:
            # The filter would otherwise be worked out again for every chart.
            chosen = set(self.runs.values_list("pk", flat=True))
            others = set(self.filter.queryset.values_list("pk", flat=True)) - chosen
            # Each chart's query pays for every id, so it is given the shorter list.
            self._are_left_out = len(others) < len(chosen)
            self._ids = as_subquery(sorted(others if self._are_left_out else chosen))
            self.runs = self.filter.queryset.filter(self.holds("pk"))

    def holds(self, field: str) -> Q:
        """The condition that a field, which names a run of the project, names one of these."""
        listed = Q(**{f"{field}__in": self._ids})
        return ~listed if self._are_left_out else listed

    def within(self, rows: QuerySet[Row]) -> QuerySet[Row]:
        """Of the project's labels or items, those on these runs."""
        return rows.filter(self.holds("run")) if self.listing.chosen else rows

    def link(self, filters: Filters) -> str | None:
        """The list of those of these runs that also meet `filters`, if one address can say that."""
        query = dict(self.listing.chosen)
        for name, value in filters.items():
            value = NOT_GIVEN if value == "" else value
            chosen = self.filter.value_of(name)
            if chosen in (None, "", value):
                query[name] = value
            elif name.startswith(("min_", "max_")):
                query[name] = (max if name.startswith("min_") else min)(chosen, value)
            else:
                return None
        return f"{reverse('project', args=[self.project.slug])}?{urlencode(query)}"
