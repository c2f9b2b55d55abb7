"""How much is read before input is refused. docs/formats.md states these."""

MEGABYTE = 1024**2
GIGABYTE = 1024**3

FILE_BYTES = 50 * GIGABYTE
"""One file, after decompression."""

RECORD_CHARACTERS = 256 * MEGABYTE
"""One line, array element or document."""

ROWS_CHARACTERS = GIGABYTE
"""A file of messages, events or spans, which must all be held before its runs can be told."""

NESTING = 100
"""Levels of lists and objects inside tool arguments, tool schemas and metadata."""

EXPANSION = 500
"""How many times its own size an archive may unpack to. Repetitive logs reach about 100."""

FREE_EXPANSION_BYTES = 64 * MEGABYTE
"""Below this size, any expansion is harmless."""

ARCHIVE_FILES = 200_000
ARCHIVE_DEPTH = 3

USELESS_RECORDS = 1000
"""Broken or foreign records in a row, after which the rest of a file is not tried."""


def in_words(size: int) -> str:
    return f"{size // GIGABYTE} GB" if size >= GIGABYTE else f"{size // MEGABYTE} MB"
