"""The job that builds a dataset."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.urls import reverse
from msgspec.structs import replace

from annotation.datasets.build import Empty
from annotation.datasets.build import build as write_dataset
from annotation.datasets.kinds import checked
from annotation.datasets.loading import projects_of, runs_for_recipe
from annotation.datasets.recipe import Recipe, read_recipe, recipe_fields
from annotation.datasets.rows import Material
from memory.progress import Progress
from memory.store.access import require_role
from memory.store.models import Project, Role
from studio.datasets.materials import Materials, materials_for, provenance
from studio.datasets.models import Dataset
from studio.datasets.versions import save_version
from studio.jobs.ending import end
from studio.jobs.models import Job
from studio.jobs.queue import create_job

BUILD = "datasets.build"


def export_job(user: User, project: Project, recipe: Recipe) -> Job:
    """A recipe that cannot work is refused here, and never becomes a job."""
    require_role(user, project, Role.REVIEWER)
    recipe = checked(recipe)
    _, *others = projects_of(user, project, recipe)
    recipe = replace(recipe, projects=tuple(other.slug for other in others))
    runs_for_recipe(user, project, recipe)
    title = f"Export {recipe.kind} ({recipe.format})"
    link = reverse("datasets", args=[project.slug])
    return create_job(user, project, BUILD, title, recipe_fields(recipe), link)


def build(job: Job, progress: Progress) -> dict[str, Any]:
    try:
        dataset = Dataset.objects.filter(job=job).first() or _build_version(job, progress)
    except Empty as empty:
        # Ended here, because an ordinary refusal keeps no result.
        end(job, Job.State.FAILED, {"dropped": empty.dropped}, str(empty))
        raise
    return {"dataset": dataset.pk, "version": dataset.version}


def _build_version(job: Job, progress: Progress) -> Dataset:
    project, recipe = job.project, read_recipe(job.parameters)
    _, *others = projects_of(job.user, project, recipe)
    items = _reported(materials_for(job.user, project, recipe), progress)
    with tempfile.TemporaryDirectory(prefix="cuebook-export-") as scratch:
        folder = Path(scratch)
        manifest = write_dataset(items, recipe, folder, provenance(job.user, project, recipe))
        return save_version(job, manifest, folder, [other.pk for other in others])


def _reported(materials: Materials, progress: Progress) -> Iterator[Material]:
    for done, material in enumerate(materials.items):
        progress(done, materials.total, f"{materials.unit.capitalize()} read: {done:,}")
        yield material
    progress(materials.total or 0, materials.total, "Storing the files")
