"""The files that an import job was given: paths, uploads, changes in a folder, or originals."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast
from urllib.parse import unquote_to_bytes, urlsplit

from django.core.files.storage import default_storage

from memory.files.disk import printable, walk
from memory.files.results import Result
from memory.files.sources import Source
from memory.formats import read_paths, read_sources
from memory.progress import Progress
from memory.store.batches import BatchSorter
from memory.store.id_lists import as_subquery
from memory.store.mappings import mappings_of
from memory.store.originals import as_source
from studio.imports.changes import affected_by
from studio.imports.enqueue import UNNAMED
from studio.imports.rereading import read_originals
from studio.jobs.models import Job


def read_given(job: Job, progress: Progress) -> Iterator[Result]:
    mappings, parameters = mappings_of(job.project), job.parameters
    if "originals" in parameters:
        return read_originals(job.project, parameters["originals"], mappings, progress)
    if "uploads" in parameters:
        return read_sources(_uploads(job), progress, mappings=mappings)
    if "changed" in parameters:
        folder = [source for source in walk(_paths(job)[0]) if isinstance(source, Source)]
        wanted = affected_by(job.project, parameters["changed"], folder)
        return read_sources(wanted, progress, mappings=mappings, among=folder)
    return read_paths(_paths(job), progress, mappings=mappings)


def given_by_name(job: Job) -> dict[str, Source]:
    """Under the names that the job's report has for them."""
    ids = as_subquery(job.parameters.get("originals", ()))
    originals = job.project.source_files.filter(pk__in=ids)
    named = {str(source.path): source for source in (*_uploads(job), *map(as_source, originals))}
    paths = _paths(job)
    for path in paths:
        prefix = f"{printable(path.name)}/" if path.is_dir() and paths[1:] else ""
        named |= {f"{prefix}{one.path}": one for one in walk(path) if isinstance(one, Source)}
    return named


def batch_sorter(job: Job) -> BatchSorter:
    paths = [Path(os.path.normpath(path)) for path in _paths(job)]
    uploads = (upload["name"].partition("/")[0] for upload in job.parameters.get("uploads", ()))
    given = [path.name for path in paths] or list(dict.fromkeys(uploads))
    given = ["API"] if given == [UNNAMED] else given
    folder = Path(os.path.commonpath(paths)).name if paths else f"upload {job.pk}"
    return BatchSorter(job.project, job.parameters.get("batch", ""), given, folder)


def _paths(job: Job) -> list[Path]:
    uris = job.parameters.get("paths", ())
    return [Path(os.fsdecode(unquote_to_bytes(urlsplit(uri).path))) for uri in uris]


def _uploads(job: Job) -> list[Source]:
    return [_uploaded(**upload) for upload in job.parameters.get("uploads", ())]


def _uploaded(name: str, stored_as: str) -> Source:
    size = default_storage.size(stored_as)
    return Source(PurePosixPath(name), size, partial(_open, stored_as))


def _open(stored_as: str) -> IO[bytes]:
    """Sources are pickled, and a method would take its whole storage along."""
    return cast("IO[bytes]", default_storage.open(stored_as))
