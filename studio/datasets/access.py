"""Who may read a dataset. It holds labels, so the blindness of a review holds for it too."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.labels.access import owed_count, owed_items
from memory.errors import Forbidden, NotFound
from memory.store.access import projects_for
from memory.store.models import Project
from studio.datasets.models import Dataset


def is_blinded(user: User, project: Project) -> bool:
    return owed_count(user, project) > 0


def datasets_for(user: User, project: Project) -> QuerySet[Dataset]:
    """While `user` owes a blind review, the datasets that other people built are hidden."""
    datasets = Dataset.objects.filter(project=project, project__in=projects_for(user))
    datasets = datasets.select_related("project", "created_by")
    mixed = datasets.exclude(other_projects=[]).defer("manifest")
    datasets = datasets.exclude(pk__in=[one.pk for one in mixed if not _reads_others(user, one)])
    return datasets.filter(created_by=user) if is_blinded(user, project) else datasets


def get_dataset(user: User, dataset_id: int) -> Dataset:
    datasets = Dataset.objects.filter(project__in=projects_for(user))
    dataset = datasets.select_related("project", "created_by").filter(pk=dataset_id).first()
    if dataset is None or not _reads_others(user, dataset):
        raise NotFound(f"There is no dataset {dataset_id} in any project that you are a member of.")
    if dataset.created_by != user and is_blinded(user, dataset.project):
        raise Forbidden(
            "This dataset may hold other people's labels on items that you still have to review. "
            "Finish your queues first."
        )
    return dataset


def _reads_others(user: User, dataset: Dataset) -> bool:
    """Whether `user` may read every further project in it. A deleted one is left to its builder."""
    if not (ids := dataset.other_projects):
        return True
    if dataset.created_by == user:
        ids = list(Project.objects.filter(pk__in=ids).values_list("pk", flat=True))
    elif owed_items(user).filter(queue__project__in=ids).exists():
        return False
    return user.is_superuser or projects_for(user).filter(pk__in=ids).count() == len(ids)
