"""The files under a path on this machine."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from memory.files.results import Rejected, Skipped
from memory.files.sources import CLUTTER, Source, describe


def walk(given: Path) -> Iterator[Source | Rejected | Skipped]:
    """Every file given. Links are followed only as far as they stay inside."""
    if not given.is_dir():
        yield _checked(given, printable(given.name), given.resolve())
        return
    root = given.resolve()
    errors: list[OSError] = []
    for folder, folders, files in os.walk(root, onerror=errors.append):
        folders[:] = [name for name in folders if name not in CLUTTER]
        links = [name for name in folders if Path(folder, name).is_symlink()]
        for name in files + links:
            file = Path(folder, name)
            yield _checked(file, printable(file.relative_to(root).as_posix()), root)
    for error in errors:
        yield Rejected(str(printable(os.path.relpath(error.filename, root))), None, describe(error))


def _checked(file: Path, path: PurePosixPath, root: Path) -> Source | Rejected | Skipped:
    try:
        if not Path(os.path.realpath(file)).is_relative_to(root):
            return Skipped(str(path), "a link that leads outside the folder")
        source = file_source(file, path)
        return source if file.is_file() else Skipped(str(path), "not a plain file")
    except OSError as error:
        return Rejected(str(path), None, describe(error))


def beside(files: list[Path]) -> Iterator[Source]:
    """Where harnesses put the grades of logs that share a folder: there, or one folder up."""
    folder = files[0].resolve().parent
    given = {folder / file.name for file in files}
    for pattern in ("*.json", "../*.json", "../verifier/*"):
        for found in folder.glob(pattern):
            if found not in given and os.access(found, os.R_OK) and found.is_file():
                yield file_source(found, PurePosixPath(pattern).with_name(found.name))


def file_source(file: Path, path: PurePosixPath) -> Source:
    return Source(path, file.stat().st_size, partial(file.open, "rb"))  # type: ignore[arg-type]


def printable(name: str) -> PurePosixPath:
    return PurePosixPath(name.encode(errors="replace").decode())
