"""The runs that a dashboard is about, and the way from a part of them to its list."""

from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db.models import Model, Q, QuerySet
from django.urls import reverse

from annotation.selection.filters import NOT_GIVEN
from annotation.selection.listing import Listing
from memory.store.id_lists import count_of, looked_up
from memory.store.models import Project

Row = TypeVar("Row", bound=Model)
Filters = Mapping[str, str | int]
MOST_JOINED, MOST_LISTED = 0.25, 0.6
"""Shares of the project's runs."""


class DashboardScope:
    """The query string is that of a list of runs."""

    def __init__(self, user: User, project: Project, parameters: Mapping[str, Any]) -> None:
        self.project = project
        self.listing = Listing(user, project, parameters)
        self.filter = self.listing.filter
        self.runs = self.filter.qs
        if not self.listing.chosen:
            return
        # The filter would otherwise be worked out again for every chart.
        everything = self.filter.queryset
        self._ids = looked_up(self.runs)
        self._share = count_of(self._ids) / (everything.count() or 1)
        if self._share > MOST_LISTED:
            # Each chart's query pays for every id, so it is given the shorter list.
            self._ids = looked_up(everything.exclude(pk__in=self._ids))
        if any(self.filter.filters[name].method for name in self.listing.chosen):
            self.runs = everything.filter(self.holds("pk"))

    def holds(self, field: str) -> Q:
        """The condition that a field, which names a run of the project, names one of these."""
        listed = Q(**{f"{field}__in": self._ids})
        if self._share > MOST_LISTED:
            return ~listed
        # Negated twice, it is a test on each row. For many runs that is quicker than a join.
        return ~Q(~listed) if self._share > MOST_JOINED else listed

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
