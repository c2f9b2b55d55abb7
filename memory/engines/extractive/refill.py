"""Scoring a page's notes for a refill, which holds as many lost values as fit."""

from collections.abc import Iterator, Set

from memory.engines.extractive.choosing import gain
from memory.engines.extractive.notes import Note
from memory.text.relevance import topic_words
from memory.text.values import identifiers

MAX_TERMS = 10
FIGURE = 3


def refill_scores(intent: str, notes: list[Note], known: Set[str]) -> Iterator[tuple[Note, float]]:
    """Every note that adds a value, and most of all those that the intent points to."""
    named, quoted = frozenset(identifiers(intent)), topic_words(intent.partition("“")[2])
    terms = [term for term in quoted if len(term) > 2 or not term.isascii()][:MAX_TERMS]
    linked = {note.source for note in notes if not named.isdisjoint(note.values)}
    for note in notes:
        if not note.weight or note.values <= known:
            continue
        if note.shape == "field" and not note.opens_record and _repeats_call(note):
            continue
        pull: float = sum(map(note.text.lower().__contains__, terms))
        if note.source in linked:
            pull += 0.5 if named.isdisjoint(note.values | note.record.values) else 2
        yield note, gain(note, known) * (1 + pull) * (FIGURE if _is_figure(note, known) else 1)


def _is_figure(note: Note, known: Set[str]) -> bool:
    """Such as a price. It cannot be guessed, though as a bare number it would count for little."""
    is_number = note.shape == "field" and note.weight < 0.3 and note.quote[:3].isdigit()
    return is_number and note.quote not in known


def _repeats_call(note: Note) -> bool:
    return note.text.replace(": ", "=") + "," in note.source.label.replace(")", ",")
