"""Which labels an agreement page or request is about."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.agreement.report import DEFAULT_K
from annotation.door import labels_for
from annotation.models import Label
from annotation.queues.reviews import labels_of
from memory.store.models import Project
from studio.projects.listing import Listing
from studio.web import number


class Scope:
    """The query string is that of a list of runs, with `k` for how near two pivots must be."""

    def __init__(self, user: User, project: Project, parameters: Mapping[str, Any]) -> None:
        self.listing = Listing(user, project, parameters)
        self.k = number(parameters, "k", DEFAULT_K)
        self.labels: QuerySet[Label] = labels_for(user, withdrawn_too=True).filter(project=project)
        if self.listing.chosen:
            self.labels = self.labels.filter(run__in=self.listing.filter.qs.values("pk"))
        queue_id = self.listing.filter.form.cleaned_data["queue"]
        if queue_id and (queue := project.queues.filter(pk=queue_id).first()):
            self.labels = labels_of(queue, self.labels)
