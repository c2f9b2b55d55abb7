"""Choosing the notes that say most in a given number of tokens."""

from collections.abc import Iterable, Set

from memory.engines.extractive.notes import Note, NoteSource, ResultList, worth

MISFITS = 12
"""How many notes may fail to fit before the room counts as full."""
SLACK = 12
MARK_TOKENS = 3
SMALLEST_NOTE = 10
NOTHING: frozenset[str] = frozenset()


def gain(note: Note, known: Set[str]) -> float:
    """What a note adds for its length. A line of many values is not worth their sum."""
    adds = sum(map(worth, note.values - known if known else note.values))
    return note.weight * adds**0.75 / (len(note.text) + SLACK)


def fit(
    ranked: Iterable[Note], tokens: int, known: Set[str] | None = None, terse: bool = False
) -> list[Note]:
    """Take notes in this order while they fit. Given `known`, skip those that add no value."""
    chosen: dict[Note, None] = {}
    sources: set[NoteSource] = set()
    listings: set[ResultList] = set()
    covered: set[str] = set()
    misfits = 0
    for note in ranked:
        if tokens < SMALLEST_NOTE and not terse:
            break
        if note in chosen or (known is not None and note.values - covered <= known):
            continue
        needed = [each for each in _with_its_record(note, terse) if each not in chosen]
        size = sum(each.tokens for each in needed)
        size += 0 if note.source in sources else note.source.tokens
        size += 0 if terse else _marks(needed, listings)
        if size > tokens:
            if (misfits := misfits + 1) > MISFITS:
                break
            continue
        tokens -= size
        sources.add(note.source)
        for each in needed:
            chosen[each] = None
            covered |= each.values
            if each.listing:
                listings.add(each.listing)
    return list(chosen)


def _marks(notes: list[Note], marked: Set[ResultList]) -> int:
    """Room for the mark of a gap, and for what is said of the list that holds a record."""
    listings = {note.listing for note in notes if note.listing and note.listing not in marked}
    gaps = sum(note.shape != "field" for note in notes)
    return gaps * MARK_TOKENS + sum(listing.tokens for listing in listings)


def most_telling(notes: Iterable[Note], tokens: int) -> list[Note]:
    """For a summary: those that hold most values for their length."""
    ranked = sorted((note for note in notes if note.weight), key=lambda note: -gain(note, NOTHING))
    return fit(ranked, tokens, NOTHING, terse=True)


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
