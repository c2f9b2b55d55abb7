"""Keeping a built dataset as a version, and handing its files out."""

import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Max, Q, QuerySet

from annotation.datasets.manifest import Manifest
from annotation.datasets.recipe import Recipe
from memory.errors import NotFound
from memory.progress import Cancelled
from memory.store.access import require_role
from memory.store.models import Project, Role
from studio.cleanup.finishing import finish_deletions
from studio.cleanup.models import PendingDeletion
from studio.datasets.models import Dataset
from studio.jobs.ending import held
from studio.jobs.models import Job


def save_version(job: Job, manifest: Manifest, folder: Path, others: list[int]) -> Dataset:
    with tempfile.TemporaryFile() as archive:
        _pack(folder, archive)
        size = archive.tell()
        name = f"projects/{job.project_id}/datasets/{uuid.uuid4().hex}.zip"
        stored_as = default_storage.save(name, File(archive))
    try:
        return _record(job, manifest, stored_as, size, others)
    except BaseException:
        default_storage.delete(stored_as)
        raise


def _pack(folder: Path, target: IO[bytes]) -> None:
    with ZipFile(target, "w") as archive:
        for path in sorted(folder.iterdir()):
            entry = ZipInfo(path.name)  # Its date stays fixed, so equal files give equal archives.
            entry.compress_type, entry.file_size = ZIP_DEFLATED, path.stat().st_size
            entry.external_attr = 0o100644 << 16
            with path.open("rb") as source, archive.open(entry, "w") as packed:
                shutil.copyfileobj(source, packed)


@transaction.atomic
def _record(job: Job, manifest: Manifest, stored_as: str, size: int, others: list[int]) -> Dataset:
    # The lock makes two exports that end together take different numbers.
    Project.objects.select_for_update(no_key=True).values("pk").get(pk=job.project_id)
    if not held(job).exists() or Dataset.objects.filter(job=job).exists():
        raise Cancelled
    last = Dataset.objects.filter(project=job.project).aggregate(last=Max("version"))["last"]
    return Dataset.objects.create(
        project=job.project,
        version=(last or 0) + 1,
        kind=manifest.recipe.kind,
        job=job,
        created_by=job.user,
        stored_as=stored_as,
        size=size,
        manifest=manifest,
        other_projects=others,
    )


def latest_like(recipe: Recipe, datasets: QuerySet[Dataset]) -> Dataset | None:
    """The newest version that teaches the same thing, for whichever trainer."""
    same_kind = datasets.filter(kind=recipe.kind).order_by("-version")
    return next((d for d in same_kind[:20] if d.manifest.recipe.rows == recipe.rows), None)


def datasets_holding(project: Project, run_ids: Iterable[int]) -> list[Dataset]:
    """The versions whose files hold text from any of these runs, oldest first."""
    wanted = set(run_ids)
    kept = Dataset.objects.filter(Q(project=project) | ~Q(other_projects=[]))
    kept = kept.exclude(stored_as="").select_related("project")
    return [d for d in kept.order_by("version").iterator(20) if wanted & set(d.manifest.runs)]


def open_archive(dataset: Dataset) -> IO[bytes]:
    if not dataset.stored_as:
        raise NotFound(f"The files of version {dataset.version} were deleted. Build a new one.")
    return default_storage.open(dataset.stored_as)


@contextmanager
def files_of(dataset: Dataset) -> Iterator[ZipFile]:
    with open_archive(dataset) as stored, ZipFile(stored) as archive:
        yield archive


def delete_files(user: User, dataset: Dataset) -> None:
    """The manifest stays, so that the version's number is never given to other rows."""
    require_role(user, dataset.project, Role.OWNER)
    if not dataset.stored_as:
        return
    with transaction.atomic():
        Dataset.objects.filter(pk=dataset.pk).update(stored_as="")
        PendingDeletion.objects.create(
            project_id=dataset.project_id, files=[dataset.stored_as], rewrites_database=False
        )
    finish_deletions()
