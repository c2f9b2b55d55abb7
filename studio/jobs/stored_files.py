"""The files in the default storage. Each lies under its project's folder, and a row names it."""

from collections.abc import Iterator
from contextlib import suppress

from django.apps import apps
from django.core.files.storage import default_storage
from django.db.models import QuerySet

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
    for job in unfinished_jobs().filter(**within):
        names.update(uploads_of(job))
    return names - {""}


def unfinished_jobs() -> QuerySet[Job]:
    """Those that still need their uploads: they have neither ended well nor handed on to parts."""
    return Job.objects.filter(parent=None, parts=None).exclude(state=Job.State.DONE)


def uploads_of(job: Job) -> list[str]:
    return [upload["stored_as"] for upload in job.parameters.get("uploads", ())]


def tidy_after(job: Job) -> None:
    """Uploads go only once the end is stored: an attempt cut off just before needs them again."""
    if not Project.objects.filter(pk=job.project_id).exists():
        # Its project was deleted under it, and it may have stored a file since.
        remove_folder(project_folder(job.project_id))
    elif (uploads := uploads_of(job)) and not unfinished_jobs().filter(pk=job.pk).exists():
        for name in uploads:
            default_storage.delete(name)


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
