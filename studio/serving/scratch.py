"""A worker's temporary files. They hold run text, so those of a killed worker are removed."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from django.conf import settings


def use_scratch_folder() -> Path:
    """Give this process a folder of its own, and remove those whose processes have died."""
    root = settings.HOME / "scratch"
    root.mkdir(exist_ok=True)
    # Workers that start together take turns, or one would find the other's folder not yet locked.
    turn = _lock(root, fcntl.LOCK_EX)
    for folder in root.iterdir():
        with suppress(OSError):
            os.close(_lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
            shutil.rmtree(folder)
    tempfile.tempdir = tempfile.mkdtemp(dir=root)
    _lock(Path(tempfile.tempdir), fcntl.LOCK_EX)
    os.close(turn)
    return Path(tempfile.tempdir)


def _lock(folder: Path, how: int) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
