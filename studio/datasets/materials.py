"""What each kind of dataset is built from."""

from collections.abc import Iterable
from typing import NamedTuple

from django.contrib.auth.models import User

from annotation.datasets.describing import Provenance
from annotation.datasets.recipe import Recipe
from annotation.datasets.rows import Material
from annotation.door import labels_for, owed_count
from memory.store.models import Project
from studio.datasets.reading import chosen_runs, read_runs
from studio.experiments.reading import trees_for_export


def provenance(user: User, project: Project) -> Provenance:
    return Provenance(project.slug, project.synthetic, owed_count(user, project))


class Materials(NamedTuple):
    items: Iterable[Material]
    total: int | None
    unit: str
    label_versions: Iterable[tuple[int, int]] = ()
    """Each label's id and version, to be had without reading the items."""


def materials_for(
    user: User, project: Project, recipe: Recipe, *, labelled_first: bool = False
) -> Materials:
    if recipe.kind == "oat":
        return Materials(trees_for_export(user, project), None, "trees")
    order = ("-labelled", "pk") if labelled_first else ("pk",)
    runs = chosen_runs(user, project, recipe)
    ids = list(runs.order_by(*order).values_list("pk", flat=True))
    labels = labels_for(user).filter(run__in=runs.values("pk")).values_list("pk", "version")
    return Materials(read_runs(user, project, recipe, ids), len(ids), "runs", labels)
