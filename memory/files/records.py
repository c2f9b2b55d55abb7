"""Cuts a file into JSON records, one at a time: its lines, its array's elements, or itself.

This is built on the standard decoder because logs hold what stricter streaming parsers refuse
(NaN, lone surrogates, huge integers), and because a rejection needs its line number. A line is
first given to msgspec, which is faster.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from memory.errors import Refused
from memory.files import limits
from memory.files.cursor import Cursor, ends_early

_RECORD_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
BETWEEN = re.compile(r"[ \t\r\ufeff,]*")
NOT_A_NUMBER = "NaN or Infinity was read as no value."
TOO_DEEP = f"the JSON is nested over {limits.NESTING} levels deep."
NOT_RECORDS = "this is not JSON, JSON Lines, CSV, Parquet or an archive of them."
REST_UNREAD = " The rest of the file was not read."


@dataclass(frozen=True)
class Record:
    line: int | None
    value: Any
    size: int = 0
    repairs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Broken:
    line: int | None
    reason: str
    is_prose: bool = False
    """The line neither starts nor ends like JSON."""


class NotJson(Refused):
    """The file does not even start like JSON."""


def read_records(stream: io.BufferedReader) -> Iterator[Record | Broken]:
    encoding = json.detect_encoding(stream.peek(4)[:4])
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    # Only LF ends a line: U+2028 and its like are text.
    cursor = Cursor(io.TextIOWrapper(stream, encoding, errors, newline="\n"))
    opening = cursor.peek()
    if not opening:
        raise NotJson("the file is empty.")
    if _has_a_record_per_line(cursor):
        yield from _lines(cursor)
    elif opening in "[{":
        yield from _documents(cursor)
    else:
        raise NotJson(NOT_RECORDS)


def _has_a_record_per_line(cursor: Cursor) -> bool:
    """Judged from the first lines, any of which may be broken or be a program's warning."""
    try:
        text = cursor.opening_lines()
    except Refused:
        return True  # Only as a line can the first record be passed over, and the others read.
    lines = [line.rstrip() for line in text.split("\n", 200)[:200] if line.strip()][:20]
    # An array that is not indented has a record on each line too, but with commas between.
    if not lines or lines[0] in ("{", "[") or (lines[0][0], lines[0][-1]) == ("[", ","):
        return False
    records = sum(bool(_RECORD_START.match(line)) and line[-1] != "," for line in lines)
    if 2 * records < len(lines):
        return False
    with suppress(ValueError, RecursionError):
        _, end = cursor.decode(text)
        return end <= len(lines[0])
    return True


def _lines(cursor: Cursor) -> Iterator[Record | Broken]:
    while cursor.peek():
        line = cursor.line
        try:
            content = cursor.take_line()
        except Refused as error:
            yield Broken(line, str(error))
            continue
        try:
            value = msgspec.json.decode(content)
        except (ValueError, RecursionError):
            pass
        else:
            yield Record(line, value, len(content))
            continue
        try:
            yield from _records_in(content, line, cursor)
        except (ValueError, RecursionError) as error:
            is_prose = not content.startswith(("{", "[")) and not content.endswith("}")
            yield Broken(line, _explain(error), is_prose)


def _records_in(content: str, line: int, cursor: Cursor) -> Iterator[Record]:
    """Usually one. Joining files that lack a last line break puts two on a line."""
    start = 0
    while start < len(content):
        value, end = cursor.decode(content, start)
        if end < len(content) and not isinstance(value, dict | list):
            raise json.JSONDecodeError("Extra data", content, end)
        yield Record(line, value, end - start, _repairs(cursor))
        gap = BETWEEN.match(content, end)
        start = gap.end() if gap else end


def _documents(cursor: Cursor) -> Iterator[Record | Broken]:
    """Values one after another. A fault ends them, as nothing marks where the next starts."""
    try:
        while cursor.peek():
            yield from _elements(cursor) if cursor.skip("[") else [_next_record(cursor)]
            cursor.skip(",")
    except (ValueError, RecursionError, Refused) as error:
        is_at_end = isinstance(error, json.JSONDecodeError) and ends_early(error)
        yield Broken(cursor.line, _explain(error) + ("" if is_at_end else REST_UNREAD))


def _elements(cursor: Cursor) -> Iterator[Record | Broken]:
    previous_end = cursor.line
    while not cursor.skip("]"):
        line = cursor.line
        try:
            yield _next_record(cursor)
        except Refused as error:
            # An element with a line to itself ends where the line does.
            if line == previous_end or cursor.holds_line_end():
                raise
            cursor.skip_line()
            yield Broken(line, str(error))
            previous_end = line
            continue
        previous_end = cursor.line
        if not cursor.skip(",") and cursor.peek() != "]":
            raise cursor.syntax_error("Expecting ',' or ']'")


def _next_record(cursor: Cursor) -> Record:
    line = cursor.line
    value, size = cursor.take_value()
    return Record(line, value, size, _repairs(cursor))


def _repairs(cursor: Cursor) -> tuple[str, ...]:
    return (NOT_A_NUMBER,) if cursor.met_nan else ()


def _explain(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, json.JSONDecodeError):
        if ends_early(error):
            return "the JSON ends early."
        near = error.doc[error.pos : error.pos + 20].partition("\n")[0]
        return f"the JSON is not valid: {error.msg[0].lower()}{error.msg[1:]} at {near!a}."
    if isinstance(error, Refused):
        return str(error)
    return "a number has over 4,300 digits."
