"""Removes credentials, and on request e-mail addresses, from a run's rows."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from annotation.datasets.credentials import CREDENTIAL, find_credentials

EMAIL = "[EMAIL]"
ADDRESS = re.compile(
    r"(?:(?<![\w.%+\\-])|(?<=\\[nrt]))[\w.%+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}"
)
FRAGMENT_LENGTH = 12
TOKEN_CHARACTERS = r"[\w+/=-]{0,2000}"


class Scrubber:
    """Searches one run's text once, then removes what it found wherever that appears.

    Prompts overlap, so searching each would cost many times as much. It would also miss a password
    that a reminder repeats without the words that gave it away, and a key that a prompt clipped.
    """

    def __init__(self, *, credentials: bool, emails: bool) -> None:
        self.credentials = credentials
        self.emails = emails
        self.replacements: dict[str, str] = {}
        self.removed = 0

    def search(self, texts: Iterable[str]) -> None:
        if not self.credentials:
            return
        known = len(self.replacements)
        for text in texts:
            for found, replacement in find_credentials(text):
                self.replacements[found] = replacement
                self.replacements[_escaped(found)] = _escaped(replacement)
        if len(self.replacements) > known:
            longest_first = sorted(self.replacements.items(), key=lambda pair: -len(pair[0]))
            self.replacements = dict(longest_first)

    @property
    def idle(self) -> bool:
        return not self.replacements and not self.emails

    def clean(self, value: Any) -> Any:
        """Scrub every string in a JSON value."""
        return value if self.idle else map_strings(self._clean_text, value)

    def _clean_text(self, text: str) -> str:
        for found, replacement in self.replacements.items():
            if found in text:
                self.removed += text.count(found)
                text = text.replace(found, replacement)
        for found, replacement in self.replacements.items():
            if replacement == CREDENTIAL and len(found) >= 2 * FRAGMENT_LENGTH:
                text = self._clean_fragments(text, found)
        if self.emails and "@" in text:
            text = self._substitute(ADDRESS, EMAIL, text)
        return text

    def _clean_fragments(self, text: str, credential: str) -> str:
        head, tail = credential[:FRAGMENT_LENGTH], credential[-FRAGMENT_LENGTH:]
        if head in text:
            text = self._substitute(re.escape(head) + TOKEN_CHARACTERS, CREDENTIAL, text)
        if tail in text:
            pattern = rf"(?<![\w+/=-]){TOKEN_CHARACTERS}{re.escape(tail)}"
            text = self._substitute(pattern, CREDENTIAL, text)
        return text

    def _substitute(self, pattern: str | re.Pattern[str], replacement: str, text: str) -> str:
        text, count = re.subn(pattern, replacement, text)
        self.removed += count
        return text


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_strings(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(change, item) for item in value]
    return value


def strings_in(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (value for row in rows for value in row.values() if isinstance(value, str))


def _escaped(text: str) -> str:
    """The text as it reads inside a JSON string."""
    return json.dumps(text, ensure_ascii=False)[1:-1]
