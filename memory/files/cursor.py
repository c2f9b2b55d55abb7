"""A place in a long JSON text, of which only the current record is in memory."""

import io
import json
import re
from typing import Any

from memory.errors import Refused
from memory.files import limits

CHUNK = limits.MEGABYTE
SPACE = re.compile(r"[ \t\r\n\ufeff]*")
LONGEST_TOKEN = len("-Infinity")
TOO_LONG = f"the record is larger than {limits.in_words(limits.RECORD_CHARACTERS)}. Split it."


class Cursor:
    def __init__(self, text: io.TextIOWrapper) -> None:
        self.line = 1
        self.met_nan = False
        """Whether the value decoded last held NaN or Infinity, which are read as None."""
        self._text = text
        self._buffer, self._position = "", 0
        self._decoder = json.JSONDecoder(parse_constant=self._note_nan, strict=False)

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            space = SPACE.match(self._buffer, self._position)
            self._move_to(space.end() if space else self._position)
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def skip(self, character: str) -> bool:
        """Move past this character, if it is the next."""
        is_next = self.peek() == character
        self._position += is_next
        return is_next

    def opening_lines(self) -> str:
        """Text from here to somewhere past the first line, or nothing if there is no other."""
        while self._buffer.find("\n", self._position, -1) < 0:
            # A one-line array may be the whole of a huge file.
            is_long_array = self._buffer[self._position] != "{" and len(self._buffer) >= 16 * CHUNK
            if is_long_array or not self._read_more():
                return ""
        return self._buffer[self._position :]

    def take_line(self) -> str:
        """The rest of this line. One that is too long is passed over, and refused."""
        try:
            while (end := self._buffer.find("\n", self._position)) < 0 and self._read_more():
                pass
        except Refused:
            self.skip_line()
            raise
        start, self._position = self._position, len(self._buffer) if end < 0 else end
        return self._buffer[start : self._position].rstrip()

    def holds_line_end(self) -> bool:
        return self._buffer.find("\n", self._position) >= 0

    def skip_line(self) -> None:
        """Move past a line that goes on beyond what is held."""
        self._buffer, self._position = "", 0
        while (rest := self._text.readline(CHUNK)) and not rest.endswith("\n"):
            pass
        self.line += 1

    def take_value(self) -> tuple[Any, int]:
        """The value that starts here, and its length."""
        while True:
            try:
                value, end = self.decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                if ends_early(error, LONGEST_TOKEN) and self._read_more():
                    continue
                self._move_to(error.pos)
                raise
            number_may_go_on = isinstance(value, int | float) and end + 2 >= len(self._buffer)
            if not (number_may_go_on and self._read_more()):
                size = end - self._position
                self._move_to(end)
                return value, size

    def decode(self, text: str, start: int = 0) -> tuple[Any, int]:
        """The value at `start`, and where it ends."""
        self.met_nan = False
        return self._decoder.raw_decode(text, start)

    def syntax_error(self, message: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(message, self._buffer, self._position)

    def _note_nan(self, token: str) -> None:
        self.met_nan = True

    def _move_to(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Double what is held, so that a long record is parsed a bounded number of times."""
        held = len(self._buffer) - self._position
        if held > limits.RECORD_CHARACTERS:
            raise Refused(TOO_LONG)
        more = self._text.read(max(CHUNK, min(held, limits.RECORD_CHARACTERS - held)))
        if more:
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)


def ends_early(error: json.JSONDecodeError, slack: int = 0) -> bool:
    return error.msg.startswith("Unterminated") or error.pos + slack >= len(error.doc)
