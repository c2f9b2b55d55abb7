"""Versions for what is worked out from runs and stored."""

import zlib
from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def version_of(*packages: str) -> int:
    """A checksum of the packages' source, so that nobody has to remember to raise a number."""
    checksum = 0
    for package in packages:
        for path in sorted(Path(import_module(package).__path__[0]).rglob("*.py")):
            checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum >> 1 or 1
