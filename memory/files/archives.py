"""The files in a ZIP or tar archive. Nothing is extracted, and no link is followed."""

import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import IO, NamedTuple, cast

from memory.errors import Refused
from memory.files import limits
from memory.files.sources import CLUTTER, Source, check_size, seekable, zipfile

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


def is_archive(head: bytes) -> bool:
    return head.startswith(ZIP_MAGIC) or _is_tar(head)


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:157]


def members(archive: Source, head: bytes, stack: ExitStack) -> list[Source]:
    """The archive stays open until `stack` closes."""
    stream = stack.enter_context(seekable(archive))
    listed = _in_tar(stream, stack) if _is_tar(head) else _in_zip(stream, stack)
    entries = list(islice(listed, limits.ARCHIVE_FILES + 1))
    if len(entries) > limits.ARCHIVE_FILES:
        raise Refused(f"the archive holds over {limits.ARCHIVE_FILES:,} files. Split it.")
    check_size(sum(entry.size for entry in entries), archive.size)
    found = {}
    for entry in entries:
        parts = [part for part in entry.name.replace("\\", "/").split("/") if part.strip(".")]
        if parts and CLUTTER.isdisjoint(parts):
            # Inspect appends a corrected sample under the same name, so the last one counts.
            found[entry.name] = Source(
                archive.path.joinpath(*parts), entry.size, entry.open, archive
            )
    return list(found.values())


def _in_zip(stream: IO[bytes], stack: ExitStack) -> Iterator[_Member]:
    opened = stack.enter_context(zipfile.ZipFile(stream))
    for entry in opened.infolist():
        if entry.flag_bits & 1:
            raise Refused("the archive has a password. Unpack it and import the files.")
        if not entry.filename.endswith("/"):
            yield _Member(entry.filename, entry.file_size, partial(opened.open, entry))


def _in_tar(stream: IO[bytes], stack: ExitStack) -> Iterator[_Member]:
    opened = stack.enter_context(tarfile.TarFile(fileobj=stream, errors="replace"))
    for entry in opened:
        # What is no file gets no name, and so counts towards the limit without being read.
        name = entry.name if entry.isfile() else ""
        extract = cast("Callable[[], IO[bytes]]", partial(opened.extractfile, entry))
        yield _Member(name, entry.size, extract)
