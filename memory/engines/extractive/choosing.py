"""Choosing the notes that say most in a given number of tokens."""

from collections.abc import Iterable, Set

from memory.engines.extractive.notes import Note, Source, worth
from memory.tokens import estimate_tokens

MISFITS = 12
"""How many notes may fail to fit before the room counts as full."""


def gain(note: Note, known: Set[str]) -> float:
    """What a note adds for its length. A line of many values is not worth their sum."""
    new = note.values - known
    if not new:
        return 0.0
    return note.weight * sum(map(worth, new)) ** 0.75 / (len(note.text) + 12)


def fit(ranked: Iterable[Note], tokens: int, known: Set[str] | None = None) -> list[Note]:
    """Take notes in this order while they fit. Given `known`, skip those that add no value."""
    chosen: dict[Note, None] = {}
    sources: set[Source] = set()
    covered: set[str] = set()
    misfits = 0
    for note in ranked:
        if note in chosen or (known is not None and note.values - covered <= known):
            continue
        needed, cost = [], 0
        link: Note | None = note
        while link and link not in chosen:
            needed.append(link)
            cost += link.tokens
            link = link.anchor
        if note.source not in sources:
            cost += estimate_tokens(note.source.heading) + 2
        if cost > tokens:
            if (misfits := misfits + 1) > MISFITS:
                break
            continue
        tokens -= cost
        sources.add(note.source)
        for link in needed:
            chosen[link] = None
            covered |= link.values
    return list(chosen)


def most_telling(notes: Iterable[Note], tokens: int, known: Set[str] = frozenset()) -> list[Note]:
    useful = (note for note in notes if note.weight)
    return fit(sorted(useful, key=lambda note: -gain(note, known)), tokens, known)
