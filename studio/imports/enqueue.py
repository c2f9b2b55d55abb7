"""Creating import jobs."""

import uuid
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage

from memory.store.batches import checked_name
from memory.store.models import Project
from memory.text.prose import counted
from memory.text.storable import storable
from studio.jobs.models import Job
from studio.jobs.queue import create_job

KIND = "imports.import_runs"
UNNAMED = "body"
"""What a file is called that was sent to the API without a name."""


def import_job(
    user: User, project: Project, paths: Sequence[Path], *, replay: bool = True, batch: str = ""
) -> Job:
    """A job that imports files and folders on this machine."""
    # As URIs, since a path need not be valid text.
    parameters = {"paths": [path.absolute().as_uri() for path in paths], **_options(replay, batch)}
    return _create(user, project, [path.resolve().name for path in paths], parameters)


def upload_job(
    user: User,
    project: Project,
    files: Sequence[tuple[str, File]],
    *,
    replay: bool = True,
    batch: str = "",
) -> Job:
    """A job that imports files given with their names, which may hold folders."""
    options = _options(replay, batch)
    folder = f"projects/{project.pk}/uploads/{uuid.uuid4().hex}"
    uploads = [
        {"name": relative_name(name), "stored_as": default_storage.save(f"{folder}/{number}", file)}
        for number, (name, file) in enumerate(files)
    ]
    tops = dict.fromkeys(PurePosixPath(upload["name"]).parts[0] for upload in uploads)
    return _create(user, project, list(tops), {"uploads": uploads, **options})


def changes_job(first: Job, path: Path, names: list[str], batch: str) -> Job:
    """A job that imports what has changed under a path since its `first` import."""
    parameters = first.parameters | {"batch": batch, "watched": True}
    parameters |= {"changed": names} if path.is_dir() else {}
    return _create(first.user, first.project, [f"changes in {path.name}"], parameters)


def originals_job(
    user: User, project: Project, ids: list[int], *, replay: bool = True, batch: str = ""
) -> Job:
    """A job that reads kept files again. Only an owner's may move labels."""
    first = project.source_files.filter(pk__in=ids[:1]).values_list("name", flat=True).first()
    names = first if first and len(ids) == 1 else counted(len(ids), "file")
    parameters = {"originals": ids, **_options(replay, batch)}
    return _create(user, project, [f"{names} again"], parameters, verb="Read")


def _options(replay: bool, batch: str) -> dict[str, Any]:
    return {"replay": replay, "batch": checked_name(batch) if batch.strip() else ""}


def relative_name(name: str) -> str:
    parts = storable(name[-1000:]).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part.strip(".")) or "upload"


def _create(
    user: User, project: Project, names: list[str], parameters: dict[str, Any], verb: str = "Import"
) -> Job:
    title = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
    job = create_job(user, project, KIND, storable(f"{verb} {title}"), parameters)
    job.link = f"/imports/{job.pk}/"  # `reverse` would make a command import every view.
    job.save(update_fields=["link"])
    return job
