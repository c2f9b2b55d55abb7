"""Cuts a file into JSON records, one at a time: its lines, its array's elements, or itself.

This is built on the standard decoder because logs hold what stricter streaming parsers refuse
(NaN, lone surrogates, huge integers), and because a rejection needs its line number.
"""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memory.errors import Refused
from memory.formats import limits
from memory.formats.sources import DAMAGE, Source

CHUNK = limits.MEGABYTE
SPACE = re.compile(r"[ \t\r\n\ufeff]*")
BETWEEN = re.compile(r"[ \t\r\ufeff,]*")
NOT_A_NUMBER = "NaN or Infinity was read as no value."
TOO_DEEP = f"the JSON is nested over {limits.NESTING} levels deep."
TOO_LONG = f"the record is larger than {limits.in_words(limits.RECORD_CHARACTERS)}. Split it."
REST_UNREAD = " The rest of the file was not read."
LONGEST_TOKEN = len("-Infinity")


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
    cursor = _Cursor(io.TextIOWrapper(stream, encoding, errors, newline="\n"))
    opening = cursor.peek()
    if not opening:
        raise NotJson("the file is empty.")
    if cursor.has_a_record_per_line():
        yield from cursor.lines()
    elif opening in "[{":
        yield from cursor.documents()
    else:
        raise NotJson("this is not JSON, JSON Lines, Parquet or an archive of them.")


def load_json(source: Source) -> Any:
    """The whole of a side file, such as a grade report, or None if it cannot be read."""
    try:
        with source.open() as stream:
            return json.loads(stream.read(limits.RECORD_CHARACTERS), parse_constant=lambda _: None)
    except (*DAMAGE, Refused, ValueError, RecursionError):
        return None


class _Cursor:
    """A place in a text, with only the current record in memory."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self.text = text
        self.buffer, self.position, self.line = "", 0, 1
        self.repairs: tuple[str, ...] = ()
        self.decoder = json.JSONDecoder(parse_constant=self._no_value, strict=False)

    def _no_value(self, token: str) -> None:
        self.repairs = (NOT_A_NUMBER,)

    def _read_more(self) -> bool:
        """Double what is held, so that a long record is parsed a bounded number of times."""
        held = len(self.buffer) - self.position
        if held > limits.RECORD_CHARACTERS:
            raise Refused(TOO_LONG)
        more = self.text.read(max(CHUNK, min(held, limits.RECORD_CHARACTERS - held)))
        if more:
            self.buffer, self.position = self.buffer[self.position :] + more, 0
        return bool(more)

    def _move_to(self, position: int) -> None:
        self.line += self.buffer.count("\n", self.position, position)
        self.position = position

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            space = SPACE.match(self.buffer, self.position)
            self._move_to(space.end() if space else self.position)
            if self.position < len(self.buffer) or not self._read_more():
                return self.buffer[self.position : self.position + 1]

    def has_a_record_per_line(self) -> bool:
        """Judged from the first lines, any of which may be broken or be a program's warning."""
        while self.buffer.find("\n", self.position, -1) < 0:
            # A one-line array may be the whole of a huge file.
            if self.buffer[self.position] != "{" and len(self.buffer) >= 16 * CHUNK:
                return False
            if not self._read_more():
                return False
        lines = [line.rstrip() for line in self.buffer[self.position :].split("\n", 200)[:200]]
        lines = [line for line in lines if line][:20]
        if lines[0] in ("{", "["):
            return False
        # An array that is not indented has a record on each line too, but with commas between.
        if lines[0][0] == "[" and lines[0][-1] == ",":
            return False
        starts = re.compile(r'\s*\[?\s*\{\s*"')
        return 2 * sum(bool(starts.match(line)) and line[-1] != "," for line in lines) >= len(lines)

    def lines(self) -> Iterator[Record | Broken]:
        while self.peek():
            line = self.line
            try:
                while (end := self.buffer.find("\n", self.position)) < 0 and self._read_more():
                    pass
            except Refused as error:
                yield Broken(line, str(error))
                self._skip_line()
                continue
            end = len(self.buffer) if end < 0 else end
            content = self.buffer[self.position : end].rstrip()
            self.position = end
            try:
                yield from self._values_in(content, line)
            except (ValueError, RecursionError) as error:
                is_prose = not content.startswith(("{", "[")) and not content.endswith("}")
                yield Broken(line, _explain(error), is_prose)

    def _values_in(self, content: str, line: int) -> Iterator[Record]:
        """Usually one. Joining files that lack a last line break puts two on a line."""
        start = 0
        while start < len(content):
            self.repairs = ()
            value, end = self.decoder.raw_decode(content, start)
            if end < len(content) and not isinstance(value, dict | list):
                raise json.JSONDecodeError("Extra data", content, end)
            yield Record(line, value, end - start, self.repairs)
            gap = BETWEEN.match(content, end)
            start = gap.end() if gap else end

    def _skip_line(self) -> None:
        self.buffer, self.position = "", 0
        while (rest := self.text.readline(CHUNK)) and not rest.endswith("\n"):
            pass
        self.line += 1

    def documents(self) -> Iterator[Record | Broken]:
        """Values one after another. A fault ends them, as nothing marks where the next starts."""
        try:
            while opening := self.peek():
                yield from self._elements() if opening == "[" else [self._value()]
                self.position += self.peek() == ","
        except json.JSONDecodeError as error:
            line = self.line + self.buffer.count("\n", self.position, error.pos)
            yield Broken(line, _explain(error) + ("" if _ends_early(error) else REST_UNREAD))
        except (ValueError, RecursionError, Refused) as error:
            yield Broken(self.line, _explain(error) + REST_UNREAD)

    def _elements(self) -> Iterator[Record]:
        self.position += 1
        while self.peek() != "]":
            yield self._value()
            if self.peek() == ",":
                self.position += 1
            elif self.peek() != "]":
                raise json.JSONDecodeError("Expecting ',' or ']'", self.buffer, self.position)
        self.position += 1

    def _value(self) -> Record:
        while True:
            self.repairs = ()
            try:
                value, end = self.decoder.raw_decode(self.buffer, self.position)
            except json.JSONDecodeError as error:
                if _ends_early(error, LONGEST_TOKEN) and self._read_more():
                    continue
                raise
            # A number that touches the end of the buffer may go on.
            if isinstance(value, int | float) and end + 2 >= len(self.buffer) and self._read_more():
                continue
            record = Record(self.line, value, end - self.position, self.repairs)
            self._move_to(end)
            return record


def _ends_early(error: json.JSONDecodeError, slack: int = 0) -> bool:
    return error.msg.startswith("Unterminated") or error.pos + slack >= len(error.doc)


def _explain(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, json.JSONDecodeError):
        if _ends_early(error):
            return "the JSON ends early."
        near = error.doc[error.pos : error.pos + 20].partition("\n")[0]
        return f"the JSON is not valid: {error.msg[0].lower()}{error.msg[1:]} at {near!a}."
    if isinstance(error, Refused):
        return str(error)
    return "a number has over 4,300 digits."
