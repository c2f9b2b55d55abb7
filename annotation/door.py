"""The one door to labels."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.models import Label
from memory.store.access import projects_for


def labels_for(user: User, *, withdrawn_too: bool = False) -> QuerySet[Label]:
    """The labels that `user` may read."""
    labels = Label.objects.filter(project__in=projects_for(user))
    return labels if withdrawn_too else labels.filter(body__isnull=False)
