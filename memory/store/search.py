"""Searching runs for words and phrases."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from memory.errors import Refused
from memory.store import search_index
from memory.store.models import Run, StoredTurn
from memory.store.words import WORD_CHARACTER, words_of
from memory.transcript import Turn

MAX_QUERY_LENGTH = 1_000
SNIPPET_MARGIN = 40

Query = list[list[str]]
"""Phrases that must all be in one turn."""


class Snippet(NamedTuple):
    before: str
    match: str
    after: str


class Hit(NamedTuple):
    turn: int
    turn_count: int
    snippet: Snippet


def search(runs: QuerySet[Run], text: str) -> tuple[QuerySet[Run], Query]:
    """Narrow `runs` to those that hold `text`, and say how it was read.

    The text is a phrase. Where no run has the phrase, and it was not put in quotes, its words may
    stand anywhere in one turn. Nothing else in it is syntax.
    """
    query = read_query(text)
    if not query:
        return runs.none(), []
    found = runs.filter(pk__in=search_index.runs_with(query))
    parts = [words for part in text.split() if (words := words_of(part))]
    if len(parts) > 1 and '"' not in text and not found.exists():
        return runs.filter(pk__in=search_index.runs_with(parts)), parts
    return found, query


def read_query(text: str) -> Query:
    """The text as one phrase, or as nothing if it has no words."""
    if len(text) > MAX_QUERY_LENGTH:
        raise Refused(f"A search can be at most {MAX_QUERY_LENGTH:,} characters. Shorten it.")
    return [words] if (words := words_of(text)) else []


def matching_turns(run: Run, query: Query) -> list[int]:
    return search_index.turns_with(query, run) if query else []


def first_hits(runs: Sequence[Run], query: Query) -> dict[int, Hit]:
    """Where each of these runs first matches, by run id."""
    found = {run: turns for run in runs if (turns := matching_turns(run, query))}
    # Runs often share their opening, so a hit there is shown only when it is the only one.
    first = {run: next(filter(None, turns), 0) for run, turns in found.items()}
    stored = StoredTurn.objects.in_bulk([run.turn_key(turn) for run, turn in first.items()])
    return {
        run.pk: Hit(turn, len(found[run]), snippet_of(stored[run.turn_key(turn)].turn, query))
        for run, turn in first.items()
    }


def pattern_of(query: Query) -> re.Pattern[str]:
    """Finds the query's phrases in text as it was written."""
    phrases = (r"[\W_]*".join(map(re.escape, phrase)) for phrase in query)
    inside_a_word = rf"(?<={WORD_CHARACTER})(?={WORD_CHARACTER})"
    return re.compile(rf"(?!{inside_a_word})(?:{'|'.join(phrases)})", re.IGNORECASE)


def snippet_of(turn: Turn, query: Query) -> Snippet:
    text = "\n".join(search_index.searchable_texts(turn))
    match = pattern_of(query).search(text)
    start, end = match.span() if match else (0, 0)
    before, after = text[max(start - SNIPPET_MARGIN, 0) : start], text[end : end + SNIPPET_MARGIN]
    if start > SNIPPET_MARGIN:
        before = "…" + re.sub(r"^\S{,20}\s+", "", before)
    if end + SNIPPET_MARGIN < len(text):
        after = re.sub(r"\s+\S{,20}$", "", after) + "…"
    return Snippet(before, text[start:end][:MAX_QUERY_LENGTH], after)
