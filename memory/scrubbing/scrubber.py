"""Removes credentials and e-mail addresses from text. It knows nothing of runs or datasets."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import re2
from daachorse import MATCH_KIND_LEFTMOST_LONGEST
from daachorse import CharwiseDoubleArrayAhoCorasick as AhoCorasick

from memory.scrubbing.addresses import with_stand_ins
from memory.scrubbing.credentials import Credential, find_credentials
from memory.scrubbing.literals import Span

CREDENTIAL = "[CREDENTIAL]"
CONTEXT = 40
LONG_PIECE = CONTEXT
"""A longer credential is looked for in pieces, which keeps the search linear."""
SHORT_PIECE = 12
"""A key that was clipped is known by any piece of this length that looks random."""
ORDINARY = re2.compile(
    r".{0,5}|\d{6,7}|[A-Za-z][a-z]{0,8}|[A-Z]{1,9}|[A-Za-z]+(?:[_ ][A-Za-z]+){1,2}"
    r"|(?i:\w{0,3}password)"
)
"""A value that could as well be a word, a number or a variable's name."""
RANDOM = re2.compile(r"[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|[a-z][A-Z].*[a-z][A-Z]")
ANNOUNCED = re2.compile(r"(?i)(?:pass|pwd|secret|key|token)\w*(?: is| to)?\W{1,8}$")


class Scrubber:
    """Searches texts that belong together, then removes what it found from any text.

    Searching each text as it is cleaned would miss a password that is repeated without the words
    that gave it away, and a key that was clipped.
    """

    def __init__(self, *, credentials: bool = True, emails: bool = True) -> None:
        self.credentials = credentials
        self.emails = emails
        self.removed = 0
        self._known: set[Credential] = set()
        # Removed wherever they occur. Each maps to its whole credential and its offset in that.
        self._pieces: dict[str, tuple[str, int]] = {}
        # Passwords that are ordinary words, such as "test", each with the text that preceded it.
        # They are removed only after that text, or after a name such as `password`.
        self._words: dict[str, set[str]] = defaultdict(set)
        self._finders: tuple[AhoCorasick, AhoCorasick] | None = None

    def search(self, texts: Iterable[str]) -> None:
        for text in texts if self.credentials else ():
            for credential in find_credentials(text):
                self._learn(credential)

    @property
    def idle(self) -> bool:
        return not (self._pieces or self._words or self.emails)

    def clean(self, value: Any, name: str = "") -> Any:
        """Scrub a text, or every string in a JSON value. `name` is the key that it stands under."""
        if isinstance(value, str):
            return self._clean_text(value, name)
        if isinstance(value, dict):
            return {self.clean(key): self.clean(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.clean(item, name) for item in value]
        return value

    def _learn(self, credential: Credential) -> None:
        value, lead = credential
        if not value or credential in self._known:
            return
        self._known.add(credential)
        self._finders = None
        if ORDINARY.fullmatch(value) and not value.endswith("="):
            for spelling in _spellings(value):
                self._words[spelling] |= _spellings(lead)
            return
        for spelling in _spellings(value) | {unquote(value)}:
            for piece, place in _pieces(spelling, LONG_PIECE):
                self._pieces[piece] = spelling, place
        for piece, place in _pieces(value, SHORT_PIECE) if len(value) >= 2 * SHORT_PIECE else ():
            if RANDOM.search(piece):
                self._pieces.setdefault(piece, (value, place))

    def _clean_text(self, text: str, name: str) -> str:
        if self._pieces or self._words:
            self._finders = self._finders or (_finder(self._pieces), _finder(self._words))
            text = self._without(text, self._keys_in(text, self._finders[0]))
            text = self._without(text, self._words_in(text, self._finders[1], name))
        if self.emails:
            text, count = with_stand_ins(text)
            self.removed += count
        return text

    def _keys_in(self, text: str, finder: AhoCorasick) -> Iterator[Span]:
        """Each piece, grown for as long as the text agrees with its credential."""
        from rapidfuzz.distance import Postfix, Prefix

        covered = 0
        for start, end, _ in finder.find(text):
            if end > covered:
                whole, place = self._pieces[text[start:end]]
                after = place + end - start
                first = start - Postfix.similarity(
                    text[max(covered, start - CONTEXT) : start],
                    whole[max(0, place - CONTEXT) : place],
                )
                covered = end + Prefix.similarity(
                    text[end : end + CONTEXT], whole[after : after + CONTEXT]
                )
                yield first, covered

    def _words_in(self, text: str, finder: AhoCorasick, name: str) -> Iterator[Span]:
        for start, end, _ in finder.find(text):
            if text[end : end + 1].isalnum():
                continue
            before = text[max(0, start - CONTEXT) : start] or f"{name}: "
            leads = self._words[text[start:end]]
            if any(before[-n:] in leads for n in range(1, 17)) or ANNOUNCED.search(before):
                yield start, end

    def _without(self, text: str, spans: Iterable[Span]) -> str:
        kept: list[str] = []
        position = 0
        for start, end in spans:
            if start > position or not kept:
                kept.append(text[position:start])
            position = end
        self.removed += len(kept)
        return CREDENTIAL.join([*kept, text[position:]])


def strings_in(value: Any) -> Iterator[str]:
    """Every key and string in a JSON value, for `Scrubber.search`."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _finder(texts: Iterable[str]) -> AhoCorasick:
    return AhoCorasick(list(texts), MATCH_KIND_LEFTMOST_LONGEST)


def _pieces(text: str, length: int) -> Iterator[tuple[str, int]]:
    """Pieces that cover the text, each with its place."""
    last = max(0, len(text) - length)
    return ((text[place : place + length], place) for place in (*range(0, last, length), last))


def _spellings(text: str) -> set[str]:
    """As it is, and as it reads inside a JSON string."""
    return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
