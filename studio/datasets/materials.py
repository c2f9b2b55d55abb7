"""What each kind of dataset is built from."""

from collections.abc import Iterable
from typing import NamedTuple

from django.contrib.auth.models import User

from annotation.datasets.recipe import Recipe
from annotation.datasets.rows import Material
from memory.store.models import Project
from studio.datasets.reading import chosen_runs, read_runs


class Materials(NamedTuple):
    items: Iterable[Material]
    total: int | None
    unit: str


def materials_for(
    user: User, project: Project, recipe: Recipe, *, labelled_first: bool = False
) -> Materials:
    order = ("-labelled", "pk") if labelled_first else ("pk",)
    ids = list(chosen_runs(user, project, recipe).order_by(*order).values_list("pk", flat=True))
    return Materials(read_runs(user, project, recipe, ids), len(ids), "runs")
