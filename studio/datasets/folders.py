"""Putting a version's files into a user's folder, without ever overwriting their own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from annotation.datasets.build import FILE_NAMES, hash_of
from annotation.datasets.manifest import MANIFEST, Manifest
from memory.errors import Refused
from studio.datasets.models import Dataset
from studio.datasets.versions import files_of


def replaceable_files(folder: Path) -> list[Path]:
    """The files of an earlier export in `folder`. Refuses if any other file is in the way."""
    hashes = {}
    with suppress(OSError, msgspec.DecodeError):
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        hashes = {file.name: file.sha256 for file in manifest.files}
    with _explained(folder):
        if folder.exists() and not folder.is_dir():
            raise Refused(f"{folder} is a file. Give --out a folder.")
        present = [folder / name for name in FILE_NAMES if (folder / name).exists()]
        for path in present:
            ours = hashes and (path.name == MANIFEST or hashes.get(path.name) == hash_of(path))
            if not ours:
                raise Refused(
                    f"{path} is in the way, and is not an untouched file of an earlier export. "
                    "Move it, or choose another folder."
                )
    return present


def write_into(folder: Path, dataset: Dataset) -> list[Path]:
    """An earlier export goes as a whole, so that no stale file stays beside the new ones.

    No file has its name before all are whole. The manifest is the last to go and the first to
    come, so the next export knows whatever a killed one has left.
    """
    with files_of(dataset) as archive, _explained(folder):
        names = archive.namelist()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for name in names:
                with archive.open(name) as source, _draft(folder, name).open("wb") as draft:
                    shutil.copyfileobj(source, draft)
                    draft.flush()
                    os.fsync(draft.fileno())
            for path in replaceable_files(folder):
                path.unlink()
            for name in filter(names.__contains__, reversed(FILE_NAMES)):
                _draft(folder, name).replace(folder / name)
        finally:
            for name in FILE_NAMES:
                _draft(folder, name).unlink(missing_ok=True)
        return [folder / name for name in names]


def _draft(folder: Path, name: str) -> Path:
    return folder / f".{name}.part"


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"{folder} cannot be written: {error.strerror}. Choose another.") from error
