"""Choosing the notes that say most in a given number of tokens."""

from collections.abc import Iterable, Set

from memory.engines.extractive.notes import Note, Source, worth

MISFITS = 12
"""How many notes may fail to fit before the room counts as full."""
TERSE_SLACK = 12
READABLE_SLACK = 70


def gain(note: Note, known: Set[str], terse: bool) -> float:
    """What a note adds for its length. A line of many values is not worth their sum.

    Length counts for less in what people read, or scraps would push out whole sentences.
    """
    slack = TERSE_SLACK if terse else READABLE_SLACK
    if not terse and note.record.anchor:
        slack *= 3  # An item within a record brings that record's fields along.
    return note.weight * sum(map(worth, note.values - known)) ** 0.75 / (len(note.text) + slack)


def fit(
    ranked: Iterable[Note], tokens: int, known: Set[str] | None = None, terse: bool = False
) -> list[Note]:
    """Take notes in this order while they fit. Given `known`, skip those that add no value."""
    chosen: dict[Note, None] = {}
    sources: set[Source] = set()
    covered: set[str] = set()
    misfits = 0
    for note in ranked:
        if note in chosen or (known is not None and note.values - covered <= known):
            continue
        needed = [each for each in _with_its_record(note, terse) if each not in chosen]
        cost = sum(each.tokens for each in needed)
        cost += 0 if note.source in sources else note.source.tokens
        if cost > tokens:
            if (misfits := misfits + 1) > MISFITS:
                break
            continue
        tokens -= cost
        sources.add(note.source)
        for each in needed:
            chosen[each] = None
            covered |= each.values
    return list(chosen)


def most_telling(notes: Iterable[Note], tokens: int, terse: bool = False) -> list[Note]:
    nothing: frozenset[str] = frozenset()
    ranked = sorted((n for n in notes if n.weight), key=lambda n: -gain(n, nothing, terse))
    return fit(ranked, tokens, nothing, terse)


def _with_its_record(note: Note, terse: bool) -> Iterable[Note]:
    if note.shape != "field":
        return (note,)
    needed: dict[Note, None] = {}
    link: Note | None = note
    while link:
        needed[link] = None
        needed.update(dict.fromkeys(() if terse else link.companions))
        link = link.anchor
    return needed
