"""Finding the project that already has the runs of an upload."""

from collections.abc import Sequence
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from django.contrib.auth.models import User
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.db.models import Count

from memory.files.results import Found
from memory.files.sources import Source
from memory.formats import read_sources
from memory.store import identity
from memory.store.access import has_role, projects_for
from memory.store.mappings import mappings_of
from memory.store.models import Fingerprint, Project, Role
from studio.imports.enqueue import relative_name

RESULTS_READ = 20
DIGESTS_PER_RUN = 40


def projects_holding(user: User, files: Sequence[tuple[str, UploadedFile]]) -> list[Project]:
    """Going by the first few runs, which may have grown since. The one with most comes first."""
    projects = {p.pk: p for p in projects_for(user) if has_role(user, p, Role.REVIEWER)}
    if not projects:
        return []
    mappings = [mapping for project in projects.values() for mapping in mappings_of(project)]
    sources = [_source(name, file) for name, file in files]
    digests: set[str] = set()
    for result in islice(read_sources(sources, mappings=mappings), RESULTS_READ):
        if isinstance(result, Found):
            log = result.transcript
            stages = identity.fingerprints(log)
            digests.update(stages[-DIGESTS_PER_RUN if log.source_id else -1 :])
    held = Fingerprint.objects.filter(project__in=projects, digest__in=digests)
    ranked = held.values_list("project").annotate(runs=Count("run")).order_by("-runs", "-project")
    return [projects[pk] for pk, _ in ranked[:3]]


def _source(name: str, file: UploadedFile) -> Source:
    return Source(PurePosixPath(relative_name(name)), file.size or 0, partial(_reopened, file))


def _reopened(file: UploadedFile) -> IO[bytes]:
    """Readers close what they open, and the upload has yet to be stored."""
    if isinstance(file, TemporaryUploadedFile):
        return Path(file.temporary_file_path()).open("rb")
    file.seek(0)
    content = file.read()
    file.seek(0)
    return BytesIO(content)
