"""Telling a task's own words from the template that a harness wraps around every task."""

from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

SHORTEST_PREFIX = 3
"""In words. Requests that people wrote often share their first one or two."""


def without_boilerplate(requests: Sequence[str]) -> list[str]:
    """Each request as one line, less the lines that most have and the words that all start with.

    The requests must be for different tasks. One that is nothing but boilerplate stays whole.
    """
    lines = [[line for raw in text.splitlines() if (line := raw.strip())] for text in requests]
    counts = Counter(line for its_lines in lines for line in set(its_lines))
    most = max(2, len(requests) // 2 + 1)
    own = [" ".join(line for line in its if counts[line] < most).split() for its in lines]
    distinct = [words for words in own if words]
    shared = len(commonprefix(distinct)) if len(distinct) > 2 else 0
    shared = shared if shared >= SHORTEST_PREFIX else 0
    return [
        " ".join(words[shared:] or words or text.split())
        for words, text in zip(own, requests, strict=True)
    ]
