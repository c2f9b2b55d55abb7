"""Choosing the notes that say most in a given number of tokens."""

from collections.abc import Iterable, Set

from memory.engines.extractive.notes import Note, NoteSource, ResultList, worth

MISFITS = 12
"""How many notes may fail to fit before the room counts as full."""
TERSE_SLACK = 12
READABLE_SLACK = 70
MOST_READABLE_WORTH = 4
TAKEN_UP = 2
MARK_TOKENS = 3
SMALLEST_NOTE = 10
NOTHING: frozenset[str] = frozenset()


def gain(note: Note, known: Set[str], terse: bool) -> float:
    """What a note adds for its length. A line of many values is not worth their sum.

    Length counts for less in what people read, or scraps would push out whole sentences.
    """
    adds = sum(map(worth, note.values - known if known else note.values))
    if terse:
        return note.weight * adds**0.75 / (len(note.text) + TERSE_SLACK)
    # An item within a record brings that record's fields along.
    slack = READABLE_SLACK * (3 if note.record.anchor else 1)
    if note.anchor and not note.opens_record:
        slack = slack * 3 // 4  # A further field, such as another id, shares its record's heading.
    return note.weight * min(adds, MOST_READABLE_WORTH) ** 0.75 / (len(note.text) + slack)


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


def cost(notes: list[Note]) -> int:
    """The tokens that these notes take when they are written out, with their headings."""
    sources = {note.source for note in notes}
    return sum(note.tokens for note in notes) + sum(s.tokens for s in sources) + _marks(notes)


def _marks(notes: list[Note], marked: Set[ResultList] = frozenset()) -> int:
    """Room for the mark of a gap, and for what is said of the list that holds a record."""
    listings = {note.listing for note in notes if note.listing and note.listing not in marked}
    gaps = sum(note.shape != "field" for note in notes)
    return gaps * MARK_TOKENS + sum(listing.tokens for listing in listings)


def most_telling(
    notes: Iterable[Note], tokens: int, terse: bool = False, taken_up: Set[str] = NOTHING
) -> list[Note]:
    """`taken_up` are values that were seen to matter, so a result that gave one counts for more."""

    def rank(note: Note) -> float:
        mattered = note.kind == "fact" and not taken_up.isdisjoint(note.values)
        return -gain(note, NOTHING, terse) * (TAKEN_UP if mattered else 1)

    return fit(sorted((note for note in notes if note.weight), key=rank), tokens, NOTHING, terse)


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
