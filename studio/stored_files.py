"""The files in the default storage. Each lies under its project's folder, and a row names it."""

from collections.abc import Iterator
from contextlib import suppress

from django.apps import apps
from django.core.files.storage import default_storage

from memory.store.models import Project
from studio.jobs.models import Job

ROOT = "projects"


def files_under(folder: str = ROOT) -> Iterator[str]:
    folders, files = _listing(folder)
    yield from (f"{folder}/{name}" for name in files)
    for name in folders:
        yield from files_under(f"{folder}/{name}")


def files_in_use(project: Project | None = None) -> set[str]:
    """What any model's `stored_as` names, and the uploads that have yet to be imported."""
    within = {"project": project} if project else {}
    names: set[str] = set()
    for model in apps.get_models():
        if hasattr(model, "stored_as"):
            names.update(
                model._default_manager.filter(**within).values_list("stored_as", flat=True)
            )
    for job in Job.objects.filter(parent=None, **within).exclude(state=Job.State.DONE):
        names.update(upload["stored_as"] for upload in job.parameters.get("uploads", ()))
    return names - {""}


def project_folder(project_id: int) -> str:
    return f"{ROOT}/{project_id}"


def remove_folder(folder: str) -> None:
    folders, files = _listing(folder)
    for name in folders:
        remove_folder(f"{folder}/{name}")
    for name in files:
        default_storage.delete(f"{folder}/{name}")
    default_storage.delete(folder)


def _listing(folder: str) -> tuple[list[str], list[str]]:
    with suppress(FileNotFoundError):
        return default_storage.listdir(folder)
    return [], []
