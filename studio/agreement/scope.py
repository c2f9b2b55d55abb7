"""Which labels an agreement page or request is about."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.http import urlencode

from annotation.agreement.adjudication import Case
from annotation.agreement.report import DEFAULT_K
from annotation.labels.access import labels_for
from annotation.models import Label
from annotation.queues.reviews import labels_of
from annotation.selection.listing import Listing
from memory.store.models import Project
from studio.web.requests import number


class AgreementScope:
    """The query string is that of a list of runs, with `k` for how near two pivots must be."""

    def __init__(self, user: User, project: Project, parameters: Mapping[str, Any]) -> None:
        self.listing = Listing(user, project, parameters)
        self.k = number(parameters, "k", DEFAULT_K)
        self.labels: QuerySet[Label] = labels_for(user, withdrawn_too=True).filter(project=project)
        if self.listing.chosen:
            self.labels = self.labels.filter(run__in=self.listing.filter.qs.values("pk"))
        self.labels_on_the_runs = self.labels
        queue_id = self.listing.filter.value_of("queue")
        if queue_id and (queue := project.queues.filter(pk=queue_id).first()):
            self.labels = labels_of(queue, self.labels)


def case_url(case: Case, list_query: str) -> str:
    query = [list_query, urlencode({"event": case.event_id}) if case.event_id else ""]
    address = reverse("adjudicate", args=[case.run_id])
    return f"{address}?{'&'.join(filter(None, query))}".removesuffix("?")
