"""Filters over runs. The list, the API, queues and charts all read the same query string."""

from collections.abc import Mapping
from typing import Any

import django_filters as filters
from django import forms
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet

from annotation.door import labels_for
from annotation.kinds import NoPivot, Pivot
from memory.errors import Refused
from memory.findings import DETECTORS
from memory.store.access import runs_for
from memory.store.models import Project, Run, StoredFinding, StoredTurn
from memory.store.models.run import OUTCOMES
from memory.store.search import Query, search

REVIEW_STATES = [
    ("todo", "Not reviewed by me"),
    ("mine", "Reviewed by me"),
    ("any", "Reviewed by anyone"),
]


class WholeNumberFilter(filters.Filter):
    field_class = forms.IntegerField


class RunFilter(filters.FilterSet):
    q = filters.CharFilter(method="by_text", label="Words or a phrase")
    outcome = filters.ChoiceFilter(choices=OUTCOMES, label="Outcome")
    review = filters.ChoiceFilter(
        choices=REVIEW_STATES, method="by_review", label="Review", empty_label="Reviewed or not"
    )
    finding = filters.ChoiceFilter(
        choices=[(kind, detector.title) for kind, detector in DETECTORS.items()],
        method="by_finding",
        label="Finding",
        empty_label="Any finding or none",
    )
    category = filters.CharFilter(method="by_category", label="Pivot category")
    tool = filters.CharFilter(method="by_tool", label="Calls tool")
    task = filters.CharFilter(field_name="task_key", label="Task key")
    task_id = filters.CharFilter(label="Task")
    agent = filters.CharFilter(label="Agent")
    model = filters.CharFilter(label="Model")
    format = filters.CharFilter(label="Format")
    min_turns = WholeNumberFilter("turn_count", "gte", label="Turns, at least")
    max_turns = WholeNumberFilter("turn_count", "lte", label="Turns, at most")

    def __init__(self, user: User, data: Mapping[str, Any], project: Project | None) -> None:
        runs = runs_for(user)
        super().__init__(data, runs.filter(project=project) if project else runs)
        self.user = user
        self.query: Query = []
        """How the search text was read, once `qs` has been used."""
        if not self.is_valid():
            name, (problem, *_) = next(iter(self.errors.items()))
            raise Refused(f"The filter `{name}` cannot be used. {problem}")

    def by_text(self, runs: QuerySet[Run], name: str, text: str) -> QuerySet[Run]:
        runs, self.query = search(runs, text)
        return runs

    def by_review(self, runs: QuerySet[Run], name: str, state: str) -> QuerySet[Run]:
        verdicts = self.labels.filter(kind__in=(Pivot.kind, NoPivot.kind))
        if state == "any":
            return runs.filter(Exists(verdicts.filter(origin="person")))
        mine = Exists(verdicts.filter(author=self.user))
        return runs.filter(mine if state == "mine" else ~mine)

    def by_category(self, runs: QuerySet[Run], name: str, key: str) -> QuerySet[Run]:
        return runs.filter(Exists(self.labels.filter(kind=Pivot.kind, body__category=key)))

    def by_finding(self, runs: QuerySet[Run], name: str, kind: str) -> QuerySet[Run]:
        return runs.filter(Exists(StoredFinding.objects.filter(run=OuterRef("pk"), kind=kind)))

    def by_tool(self, runs: QuerySet[Run], name: str, tool: str) -> QuerySet[Run]:
        return runs.filter(Exists(StoredTurn.objects.filter(run=OuterRef("pk"), tool=tool)))

    @property
    def labels(self) -> QuerySet[Any]:
        """The labels on the run that a filter is looking at."""
        return labels_for(self.user).filter(run=OuterRef("pk"))
