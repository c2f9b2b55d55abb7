"""Where a few words first stand in texts that are too long to split into all of their words."""

import string
from collections.abc import Collection, Iterable

from daachorse import DoubleArrayAhoCorasick


def spacing(separators: str) -> bytes:
    """A table for `bytes.translate` that turns these, and white space, into spaces."""
    marks = (separators + string.whitespace).encode()
    return bytes.maketrans(marks, b" " * len(marks))


def first_mentions(words: Collection[bytes], texts: Iterable[bytes]) -> dict[bytes, int]:
    """For each word, the position of the first text that has it between spaces or at an end."""
    if not (wanted := list(words)):
        return {}
    search = DoubleArrayAhoCorasick([b" %b " % word for word in wanted])
    first: dict[bytes, int] = {}
    for position, text in enumerate(texts):
        for _, _, which in search.find_overlapping(b" %b " % text):
            first.setdefault(wanted[which], position)
        if len(first) == len(wanted):
            break
    return first
