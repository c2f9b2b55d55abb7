"""Keeping imported files as they came, compressed."""

import hashlib
import tempfile
from collections.abc import Iterator

from django.core.files import File
from django.core.files.storage import default_storage

from memory.files.sources import Source, zstd
from memory.progress import Progress, no_progress
from memory.store.models import Project, SourceFile
from memory.text.storable import storable

CHUNK = 2**20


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


def read_original(original: SourceFile) -> Iterator[bytes]:
    with default_storage.open(original.stored_as) as packed, zstd.open(packed) as stream:
        while chunk := stream.read(CHUNK):
            yield chunk
