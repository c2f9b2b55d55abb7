"""Keeping imported files as they came, compressed."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import PurePosixPath
from tempfile import SpooledTemporaryFile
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


def keep_originals(
    project: Project, sources: Sequence[Source], progress: Progress = no_progress
) -> list[SourceFile]:
    """Store each file, unless the project has one with the same bytes."""
    with ExitStack() as temporary:
        copies = [temporary.enter_context(SpooledTemporaryFile(CHUNK // 8)) for _ in sources]
        rows = [_pack(source, copy, progress) for source, copy in zip(sources, copies, strict=True)]
        kept = project.source_files.filter(sha256__in=[row.sha256 for row in rows])
        known, new = set(kept.values_list("sha256", flat=True)), []
        for row, copy in zip(rows, copies, strict=True):
            if row.sha256 not in known:
                name = f"projects/{project.pk}/originals/{row.sha256}.zst"
                row.project, row.stored_as = project, default_storage.save(name, File(copy))
                known.add(row.sha256)
                new.append(row)
    SourceFile.objects.bulk_create(new, ignore_conflicts=True)
    by_digest = {row.sha256: row for row in kept}
    for row in new:
        if by_digest[row.sha256].stored_as != row.stored_as:  # Another import was quicker.
            default_storage.delete(row.stored_as)
    return [by_digest[row.sha256] for row in rows]


def _pack(source: Source, copy: IO[bytes], progress: Progress) -> SourceFile:
    digest, size = hashlib.sha256(), 0
    with source.open_raw() as raw, zstd.open(copy, "wb", level=1) as packing:
        while chunk := raw.read(CHUNK):
            digest.update(chunk)
            size += packing.write(chunk)
            progress(size, source.size, f"Keeping a copy of {source.path.name}")
    return SourceFile(name=storable(str(source.path)), sha256=digest.hexdigest(), size=size)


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
