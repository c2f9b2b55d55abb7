"""Values: the ids, paths, names and numbers that a call uses, and where a run gave them before."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from memory.transcript import Message, ToolCall, Turn

MAX_VALUE_LENGTH = 200
LINE_REACH = 30
"""How many characters on each side of a value stand for its line."""
KEY_REACH = 120
MAX_SOURCES = 40
MAX_DEPTH = 12
MAX_NAME_LENGTH = 60
SCANS = 200
"""Indexing a text costs about as much as scanning it this many times."""

ID_KEY = re.compile(r"(?:^|_)(?:id|number|code|key|name|title|path|url)$|[a-z]Id$")

_TOKEN = re.compile(r"\w[\w./@-]+\w", re.ASCII)
_MARK = re.compile(r"[\d_/@]|[a-z][A-Z]|\w\w\.[a-zA-Z]|^[A-Z]{3,}$")
_WORD = re.compile(r"\w+", re.ASCII)
_INDEXED = re.compile(r"\w+|[^\x00-\x7f]", re.ASCII)
_MIDWAY = re.compile(r"(?<=\w)|(?<=\d\.)\d", re.ASCII)


@lru_cache(maxsize=65_536)
def is_identifier(token: str) -> bool:
    """An id, a path, a date, a number or a name from code, and not an ordinary word."""
    return len(token) <= MAX_VALUE_LENGTH and bool(_MARK.search(token))


def identifiers(text: str) -> list[str]:
    return list(filter(is_identifier, _TOKEN.findall(text)))


def parse_json(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that a text is, if it is one."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None


def leaves(data: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each scalar as text, with its nearest key. The items of a list share the list's key."""
    if isinstance(data, dict | list):
        items = data.items() if isinstance(data, dict) else ((key, item) for item in data)
        for name, item in items if depth < MAX_DEPTH else ():
            yield from leaves(item, name, depth + 1)
    elif data is not None:
        yield key, str(data).lower() if isinstance(data, bool) else str(data)


def naming_key(data: dict[str, Any], listed: bool = False) -> str:
    """The field that names a record: an id, or else the first field of one record among many."""
    first = ""
    for key, value in data.items():
        if isinstance(value, str | int) and 0 < len(text := str(value)) <= MAX_NAME_LENGTH:
            if is_identifier(text) and ID_KEY.search(key):
                return key
            first = first or (key if "\n" not in text else "")
    return first if listed else ""


def record_id(data: Any) -> str:
    """The id of a result that is one record, or nothing."""
    return str(data[key]) if isinstance(data, dict) and (key := naming_key(data)) else ""


def rows_of(data: Any) -> list[Any]:
    """The records in a list of them, or in an object that has each under its own id."""
    if isinstance(data, dict):
        rows = list(data.values())
        is_index = all(isinstance(row, dict) and key in row.values() for key, row in data.items())
        return rows if is_index else []
    is_table = isinstance(data, list) and all(isinstance(row, dict | list) for row in data)
    return data if is_table else []


def plain_text(message: Message) -> str:
    """A message's text, with JSON's escapes undone so that lines of code are lines again."""
    data = parse_json(message.content) if "\\" in message.content else None
    parts = [message.reasoning, message.content if data is None else _listed(data)]
    parts += (f"{call.name}\n{_listed(call.arguments)}" for call in message.tool_calls)
    return "\n".join(filter(None, parts))


def _listed(data: Any) -> str:
    pairs = leaves(data)
    return "\n".join(f"{key}: {text}" if key and " " not in text else text for key, text in pairs)


class Use(NamedTuple):
    value: str
    argument: str
    whole: bool
    """The value is the whole argument, and not a name inside a command or a text."""


def used_values(call: ToolCall) -> list[Use]:
    """The distinct values in a call: one-word arguments, and the identifiers in longer ones."""
    uses: dict[str, Use] = {}
    for key, text in leaves(call.arguments):
        if 3 <= len(text) <= MAX_VALUE_LENGTH and len(text.split()) == 1:
            if text not in ("true", "false"):
                uses[text] = Use(text, key, True)
        else:
            for value in identifiers(text):
                uses.setdefault(value, Use(value, key, False))
    return list(uses.values())


def occurrences(value: str, text: str) -> Iterator[int]:
    """Where a value stands in a text as itself, and not as part of a word or as decimals."""
    start = text.find(value)
    while start >= 0:
        end = start + len(value)
        if _stands_alone(text, start, end):
            yield start
        start = text.find(value, start + 1)


def _stands_alone(text: str, start: int, end: int) -> bool:
    return not _MIDWAY.match(text, start) and not _WORD.match(text, end, end + 1)


def holds(text: str, value: str) -> bool:
    return value in text and next(occurrences(value, text), None) is not None


class SearchedText:
    """A text that is indexed by its words once many values have been looked for in it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._searches = 0

    def occurrences(self, value: str) -> Iterator[int]:
        self._searches += 1
        words = list(_INDEXED.finditer(value)) if self._searches > SCANS else []
        if not words:
            return occurrences(value, self.text)
        rarest = min(words, key=lambda word: len(self._positions.get(word[0], ())))
        starts = (position - rarest.start() for position in self._positions.get(rarest[0], ()))
        return (
            start
            for start in starts
            if start >= 0 and self.text.startswith(value, start)
            if _stands_alone(self.text, start, start + len(value))
        )

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for word in _INDEXED.finditer(self.text):
            positions[word[0]].append(word.start())
        return positions


def _plain_line(line: str) -> str:
    return " ".join(line.replace("**", "").split()).removeprefix("- ")


class ValueSource(NamedTuple):
    """One place where a value was given, with what says what it means there."""

    turn: int
    role: str
    key: str
    """The value's key in a JSON result or a call. Empty in other text."""
    line: str
    """The words around the value."""


class _IndexedMessage(SearchedText):
    def __init__(self, turn: int, message: Message) -> None:
        super().__init__(plain_text(message))
        self._turn, self._message = turn, message

    def sources(self, value: str) -> Iterator[ValueSource]:
        for start in islice(self.occurrences(value), MAX_SOURCES):
            before = self.text[max(start - LINE_REACH, 0) : start].rpartition("\n")[2]
            after = self.text[start : start + len(value) + LINE_REACH].partition("\n")[0]
            key = self._keys.get(value, "")
            yield ValueSource(self._turn, self._message.role, key, _plain_line(before + after))

    @cached_property
    def _keys(self) -> dict[str, str]:
        """The first key under which each value stands."""
        message = self._message
        data = [parse_json(message.content), *(call.arguments for call in message.tool_calls)]
        return {leaf: key for key, leaf in reversed(list(leaves(data)))}


class ValueSources:
    """An index of the turns added so far, by the values that they hold."""

    def __init__(self, turns: Iterable[Turn] = ()) -> None:
        self._messages: list[_IndexedMessage] = []
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for turn in turns:
            self.add(turn)

    def add(self, turn: Turn) -> None:
        for message in turn.messages:
            indexed = _IndexedMessage(turn.number, message)
            for word in set(_WORD.findall(indexed.text)):
                self._holders[word].append(len(self._messages))
            self._messages.append(indexed)

    def of(self, value: str) -> list[ValueSource]:
        """Where the value was given, in order. Of many places, the first and the latest."""
        holders = (self._holders.get(word, []) for word in _WORD.findall(value))
        candidates = min(holders, key=len, default=range(len(self._messages)))
        if len(candidates) > MAX_SOURCES:
            candidates = [*candidates[:2], *candidates[-MAX_SOURCES + 2 :]]
        return [source for index in candidates for source in self._messages[index].sources(value)]


class Sight(SearchedText):
    """What can be read in a context."""

    def __init__(self, messages: Iterable[Message]) -> None:
        super().__init__("\n".join(map(plain_text, messages)))

    def has(self, value: str) -> bool:
        return next(self.occurrences(value), None) is not None

    def explains(self, value: str, sources: Iterable[ValueSource]) -> bool:
        """Whether the value is there with a key or a line that it was given with."""
        sources = list(sources)
        keys = {source.key for source in sources if source.key}
        lines = {source.line for source in sources}
        for start in self.occurrences(value):
            before = self.text[max(start - KEY_REACH, 0) : start].rpartition("\n")[2]
            after = self.text[start : start + len(value) + KEY_REACH].partition("\n")[0]
            around = _plain_line(before + after)
            if any(holds(before, key) for key in keys) or any(line in around for line in lines):
                return True
        return False
