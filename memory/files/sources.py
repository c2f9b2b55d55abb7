"""A file to read, wherever it lies: on disk, in an upload, or inside an archive."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any

from memory.errors import Refused
from memory.files import limits

# Inspect writes Zstandard members, which the standard library reads only from 3.14.
if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
XZ_MAGIC = b"\xfd7zX"
BZIP_MAGIC = b"BZh"
PACKED = (GZIP_MAGIC, ZSTD_MAGIC, XZ_MAGIC, BZIP_MAGIC)
PACKED_SUFFIXES = (".gz", ".zst", ".xz", ".bz2")
CLUTTER = {".git", ".venv", "__MACOSX", "__pycache__", "node_modules"}
DAMAGE = (
    *(OSError, EOFError, NotImplementedError, zlib.error, zstd.ZstdError, lzma.LZMAError),
    *(zipfile.BadZipFile, tarfile.TarError),
)


@dataclass(frozen=True)
class Source:
    path: PurePosixPath
    """Its name within what was given. An archive counts as a folder."""
    size: int
    open_raw: Callable[[], IO[bytes]]
    archive: "Source | None" = None

    @property
    def original(self) -> "Source":
        """The file as it was given: this one, or the outermost archive around it."""
        return self.archive.original if self.archive else self

    @property
    def name(self) -> str:
        """The file's name without `.gz` or its like."""
        return self.path.stem if self.path.suffix in PACKED_SUFFIXES else self.path.name

    @contextmanager
    def open(self, on_read: Callable[[int], None] | None = None) -> Iterator[io.BufferedReader]:
        """The file's bytes, decompressed. `on_read` hears how many stored bytes were consumed."""
        with self.open_raw() as raw:
            magic = raw.read(4)
            raw.seek(0)
            stream: Any = raw
            if magic.startswith(GZIP_MAGIC):
                stream = gzip.GzipFile(fileobj=raw)
            elif magic == ZSTD_MAGIC:
                stream = zstd.ZstdFile(raw)
            elif magic == XZ_MAGIC:
                stream = lzma.LZMAFile(raw)  # noqa: SIM115  It holds nothing but `raw`.
            elif magic.startswith(BZIP_MAGIC):
                stream = bz2.BZ2File(raw)
            yield io.BufferedReader(_Metered(stream, raw, on_read), limits.MEGABYTE // 16)


class _Metered(io.RawIOBase):
    """Reports progress, and stops a file that unpacks to more than it may."""

    def __init__(self, stream: Any, raw: IO[bytes], on_read: Callable[[int], None] | None) -> None:
        self.stream, self.raw, self.on_read = stream, raw, on_read
        self.given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self.stream.readinto(buffer)
        self.given += size
        stored = self.raw.tell()
        check_size(self.given, stored)
        if self.on_read:
            self.on_read(stored)
        return size


def check_size(unpacked: int, stored: int) -> None:
    if unpacked > limits.FILE_BYTES:
        raise Refused(f"the file is larger than {limits.in_words(limits.FILE_BYTES)}. Split it.")
    if unpacked > max(limits.FREE_EXPANSION_BYTES, stored * limits.EXPANSION):
        raise Refused(
            f"it unpacks to over {limits.EXPANSION} times its size. "
            "If it is sound, unpack it and import the files."
        )


@contextmanager
def seekable(source: Source) -> Iterator[IO[bytes]]:
    """The decompressed file for random access: in place if it is on disk, else as a copy."""
    with source.open_raw() as raw:
        if isinstance(raw, io.BufferedReader) and not raw.peek(4).startswith(PACKED):
            yield raw
            return
    with source.open() as stream, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def describe(error: Exception) -> str:
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, FileNotFoundError):
        return "there is no such file or folder."
    if isinstance(error, PermissionError):
        return "there is no permission to read it."
    return f"the file is damaged or cut short ({error}). Copy it again."
