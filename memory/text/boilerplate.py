"""Telling a task's own words from the template that a harness wraps around every task."""

from collections import Counter
from collections.abc import Sequence

SHORTEST_PREFIX = 3
"""In words. Requests that people wrote often share their first one or two."""


def without_boilerplate(requests: Sequence[str]) -> list[str]:
    """Each request as one line, less the lines and the first words that most of them have.

    The requests must be for different tasks. One that is nothing but boilerplate stays whole.
    """
    lines = [[line for raw in text.splitlines() if (line := raw.strip())] for text in requests]
    counts = Counter(line for its_lines in lines for line in set(its_lines))
    most = max(2, len(requests) // 2 + 1)
    own = [" ".join(line for line in its if counts[line] < most).split() for its in lines]
    prefix = _usual_start([words for words in own if words])
    rests = (words[len(prefix) :] if words[: len(prefix)] == prefix else words for words in own)
    return [
        " ".join(rest or words or text.split())
        for rest, words, text in zip(rests, own, requests, strict=True)
    ]


def _usual_start(texts: list[list[str]]) -> list[str]:
    """The words that three in four of the texts start with."""
    needed, prefix = max(3, len(texts) * 3 / 4), list[str]()
    while len(texts := [words for words in texts if len(words) > len(prefix)]) >= needed:
        [(word, count)] = Counter(words[len(prefix)] for words in texts).most_common(1)
        if count < needed:
            break
        texts = [words for words in texts if words[len(prefix)] == word]
        prefix.append(word)
    return prefix if len(prefix) >= SHORTEST_PREFIX else []
