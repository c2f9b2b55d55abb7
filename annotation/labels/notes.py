"""Searching the notes on labels."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import QuerySet
from django.db.models.fields.json import KT

from annotation.models import Label
from memory.store.search import Query, Snippet, snippet_of
from memory.store.words import words_of
from memory.transcript import Message, Turn


class NoteHit(NamedTuple):
    turn: int
    by: str
    snippet: Snippet


def runs_noting(labels: QuerySet[Label], query: Query) -> set[int]:
    """`labels` have passed the access check."""
    return {run for run, *_ in _matching(labels, query)}


def note_hits(labels: QuerySet[Label], query: Query) -> dict[int, NoteHit]:
    """A matching note of each run that has one, by run id."""
    return {
        run: NoteHit(turn or 0, by, snippet_of(Turn(0, (Message("user", note),)), query))
        for run, turn, by, note in _matching(labels.order_by("-pk"), query)
    }


def _matching(labels: QuerySet[Label], query: Query) -> Iterable[tuple[int, int | None, str, str]]:
    if not query:
        return
    phrases = [f" {' '.join(phrase)} " for phrase in query]
    notes = labels.filter(body__has_key="note").values_list(
        "run", "turn", "credit", KT("body__note")
    )
    for run, turn, credit, note in notes.iterator():
        words = f" {' '.join(words_of(note or ''))} "
        if all(phrase in words for phrase in phrases):
            yield run, turn, credit, note
