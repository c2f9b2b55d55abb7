"""What each kind of dataset is built from."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import F, Q

from annotation.datasets.describing import Provenance
from annotation.datasets.loading import load_runs, projects_of, runs_for_recipe
from annotation.datasets.recipe import Recipe
from annotation.datasets.rows import Material
from annotation.labels.access import labels_for, owed_count
from memory.store.models import Project
from studio.experiments.access import trees_for_export

FIT_FOR_PREVIEW = Q(tokens__lte=400_000, turn_count__lte=1_000)
"""Reading, replaying and searching one run cannot be interrupted, and a preview is in a request."""


def provenance(user: User, project: Project, recipe: Recipe) -> Provenance:
    projects = projects_of(user, project, recipe)
    owed = sum(owed_count(user, each) for each in projects)
    return Provenance(project.slug, all(each.synthetic for each in projects), owed)


class Materials(NamedTuple):
    items: Iterable[Material]
    total: int | None
    unit: str
    label_versions: Iterable[tuple[int, int]] = ()
    """Each label's id and version, to be had without reading the items."""
    too_long: int = 0
    """How many of the total a preview leaves to the job."""


def materials_for(
    user: User, project: Project, recipe: Recipe, *, for_preview: bool = False
) -> Materials:
    projects = projects_of(user, project, recipe)
    if recipe.kind == "oat":
        trees = (tree for each in projects for tree in trees_for_export(user, each))
        return Materials(trees, None, "trees")
    parts = [_runs_in(user, each, recipe, for_preview) for each in projects]
    return Materials(
        chain.from_iterable(part.items for part in parts),
        sum(part.total or 0 for part in parts),
        "runs",
        chain.from_iterable(part.label_versions for part in parts),
        sum(part.too_long for part in parts),
    )


def _runs_in(user: User, project: Project, recipe: Recipe, for_preview: bool) -> Materials:
    runs = runs_for_recipe(user, project, recipe)
    chosen = runs.order_by("pk")
    if for_preview:
        chosen = runs.filter(FIT_FOR_PREVIEW).order_by(F("labelled").desc(), "pk")
    ids = list(chosen.values_list("pk", flat=True))
    too_long = runs.exclude(FIT_FOR_PREVIEW).count() if for_preview else 0
    labels = labels_for(user).filter(run__in=runs.values("pk")).values_list("pk", "version")
    items = load_runs(user, project, recipe, ids)
    return Materials(items, len(ids) + too_long, "runs", labels, too_long)
