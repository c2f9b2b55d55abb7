"""Values: the ids, paths, names and numbers that a call uses, and where a run gave them before."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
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

_TOKEN = re.compile(r"\w[\w./@-]+\w", re.ASCII)
_MARK = re.compile(r"[\d_/@]|[a-z][A-Z]|\w\w\.[a-zA-Z]|^[A-Z]{3,}$")
_WORD = re.compile(r"\w+", re.ASCII)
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
        if not _MIDWAY.match(text, start) and not _WORD.match(text, end, end + 1):
            yield start
        start = text.find(value, end)


def holds(text: str, value: str) -> bool:
    return value in text and next(occurrences(value, text), None) is not None


def _plain_line(line: str) -> str:
    return " ".join(line.replace("**", "").split()).removeprefix("- ")


class Source(NamedTuple):
    """One place where a value was given, with what says what it means there."""

    turn: int
    role: str
    key: str
    """The value's key in a JSON result or a call. Empty in other text."""
    line: str
    """The words around the value."""


class Sources:
    """An index of the turns added so far, by the values that they hold."""

    def __init__(self, turns: Iterable[Turn] = ()) -> None:
        self._messages: list[tuple[int, Message, str]] = []
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for turn in turns:
            self.add(turn)

    def add(self, turn: Turn) -> None:
        for message in turn.messages:
            text = plain_text(message)
            for word in set(_WORD.findall(text)):
                self._holders[word].append(len(self._messages))
            self._messages.append((turn.number, message, text))

    def of(self, value: str) -> list[Source]:
        """Where the value was given, in order. Of many places, the first and the latest."""
        holders = (self._holders.get(word, []) for word in _WORD.findall(value))
        candidates = min(holders, key=len, default=range(len(self._messages)))
        if len(candidates) > MAX_SOURCES:
            candidates = [*candidates[:2], *candidates[-MAX_SOURCES + 2 :]]
        return [source for index in candidates for source in self._within(index, value)]

    def _within(self, index: int, value: str) -> Iterator[Source]:
        turn, message, text = self._messages[index]
        starts = list(islice(occurrences(value, text), MAX_SOURCES))
        if not starts:
            return
        data = [parse_json(message.content), *(call.arguments for call in message.tool_calls)]
        key = next((key for key, leaf in leaves(data) if leaf == value), "")
        for start in starts:
            before = text[max(start - LINE_REACH, 0) : start].rpartition("\n")[2]
            after = text[start : start + len(value) + LINE_REACH].partition("\n")[0]
            yield Source(turn, message.role, key, _plain_line(before + after))


class Sight:
    """What can be read in a context."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._text = "\n".join(map(plain_text, messages))

    def has(self, value: str) -> bool:
        return holds(self._text, value)

    def explains(self, value: str, sources: Iterable[Source]) -> bool:
        """Whether the value is there with a key or a line that it was given with."""
        sources = list(sources)
        keys = {source.key for source in sources if source.key}
        lines = {source.line for source in sources}
        for start in occurrences(value, self._text):
            before = self._text[max(start - KEY_REACH, 0) : start].rpartition("\n")[2]
            after = self._text[start : start + len(value) + KEY_REACH].partition("\n")[0]
            around = _plain_line(before + after)
            if any(holds(before, key) for key in keys) or any(line in around for line in lines):
                return True
        return False
