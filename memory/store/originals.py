"""Keeping imported files as they came, compressed."""

import hashlib
import tempfile
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import IO, cast

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction

from memory.files.sources import Source, zstd
from memory.progress import Progress, no_progress
from memory.store.id_lists import as_subquery
from memory.store.models import Project, SourceFile
from memory.text.storable import storable

CHUNK = 2**20
BEGINNINGS_CHECKED = 3


class KeptSource(Source):
    """An original, to be read again."""


def as_source(original: SourceFile) -> KeptSource:
    return KeptSource(PurePosixPath(original.name), original.size, partial(_open, original))


def _open(original: SourceFile) -> IO[bytes]:
    return cast("IO[bytes]", _Unpacked(default_storage.open(original.stored_as)))


class _Unpacked(zstd.ZstdFile):
    def __init__(self, packed: File) -> None:
        self.packed = packed
        super().__init__(packed)

    def close(self) -> None:
        super().close()
        self.packed.close()


def keep_original(project: Project, source: Source, progress: Progress = no_progress) -> SourceFile:
    """Store the file, unless the project has one with the same bytes."""
    digest, size = hashlib.sha256(), 0
    with tempfile.TemporaryFile() as packed:
        with source.open_raw() as raw, zstd.open(packed, "wb") as packing:
            while chunk := raw.read(CHUNK):
                digest.update(chunk)
                size += packing.write(chunk)
                progress(size, source.size, f"Keeping a copy of {source.path.name}")
        sha256 = digest.hexdigest()
        if kept := project.source_files.filter(sha256=sha256).first():
            return kept
        stored_as = default_storage.save(
            f"projects/{project.pk}/originals/{sha256}.zst", File(packed)
        )
    values = {"name": storable(str(source.path)), "size": size, "stored_as": stored_as}
    kept, created = SourceFile.objects.get_or_create(
        project=project, sha256=sha256, defaults=values
    )
    if not created and kept.stored_as != stored_as:
        default_storage.delete(stored_as)
    return kept


def kept_copy(project: Project, source: Source) -> SourceFile | None:
    """The original with this file's bytes, if the project has one."""
    return project.source_files.filter(sha256=_digest(source, source.size)).first()


def _digest(source: Source, size: int) -> str:
    """Of the file's first `size` bytes."""
    digest = hashlib.sha256()
    with source.open_raw() as raw:
        while chunk := raw.read(min(CHUNK, size)):
            digest.update(chunk)
            size -= len(chunk)
    return digest.hexdigest()


def drop_beginnings(newer: SourceFile, source: Source) -> None:
    """Delete the copies that were made of a file before more was appended to it."""
    shorter = newer.project.source_files.filter(name=newer.name, size__lt=newer.size)
    for original in shorter.order_by("-pk")[:BEGINNINGS_CHECKED]:
        if original.sha256 == _digest(source, original.size):
            with transaction.atomic():
                newer.also_holds.add(*original.also_holds.values_list("pk", flat=True))
                original.runs.update(source_file=newer)
                original.delete()
            default_storage.delete(original.stored_as)


def drop_superseded(newer: SourceFile, grown: Collection[int], parts: Collection[int]) -> None:
    """Delete the earlier originals of the runs that have `grown`, other than their `parts`.

    One stays if it holds any run that `newer` lacks, or is the larger and so may say more.
    """
    links = SourceFile.also_holds.through.objects
    earlier = SourceFile.objects.filter(
        pk__in=links.filter(run__in=as_subquery(grown)).values("sourcefile"), size__lt=newer.size
    )
    held = _runs_in(newer)
    for original in earlier.exclude(pk__in=parts):
        if _runs_in(original) <= held:
            with transaction.atomic():
                original.runs.update(source_file=newer)
                original.delete()
            default_storage.delete(original.stored_as)


def _runs_in(original: SourceFile) -> set[int]:
    own, others = original.runs, original.also_holds
    return {*own.values_list("pk", flat=True), *others.values_list("pk", flat=True)}


def read_original(original: SourceFile) -> Iterator[bytes]:
    with _open(original) as stream:
        while chunk := stream.read(CHUNK):
            yield chunk
