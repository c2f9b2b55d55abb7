"""What each kind of dataset is built from."""

from collections.abc import Iterable
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import F, Q

from annotation.datasets.describing import Provenance
from annotation.datasets.loading import load_runs, runs_for_recipe
from annotation.datasets.recipe import Recipe
from annotation.datasets.rows import Material
from annotation.labels.access import labels_for, owed_count
from memory.store.models import Project
from studio.experiments.access import trees_for_export

FIT_FOR_PREVIEW = Q(tokens__lte=400_000, turn_count__lte=1_000)
"""Reading, replaying and searching one run cannot be interrupted, and a preview is in a request."""


def provenance(user: User, project: Project) -> Provenance:
    return Provenance(project.slug, project.synthetic, owed_count(user, project))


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
    if recipe.kind == "oat":
        return Materials(trees_for_export(user, project), None, "trees")
    runs = runs_for_recipe(user, project, recipe)
    chosen = runs.order_by("pk")
    if for_preview:
        chosen = runs.filter(FIT_FOR_PREVIEW).order_by(F("labelled").desc(), "pk")
    ids = list(chosen.values_list("pk", flat=True))
    too_long = runs.exclude(FIT_FOR_PREVIEW).count() if for_preview else 0
    labels = labels_for(user).filter(run__in=runs.values("pk")).values_list("pk", "version")
    items = load_runs(user, project, recipe, ids)
    return Materials(items, len(ids) + too_long, "runs", labels, too_long)
