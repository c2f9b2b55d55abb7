"""Searching runs for words and phrases."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from django.db.models import QuerySet

from memory.errors import Refused
from memory.store import search_index
from memory.store.escapes import readings, unescaped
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
    gap = r"(?:[\W_]|(?<=\\)[nrt])*"
    phrases = "|".join(gap.join(map(re.escape, phrase)) for phrase in query)
    edge = rf"(?!(?<={WORD_CHARACTER})(?={WORD_CHARACTER}))"
    after_an_escape = r"(?<=\\[nrt])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=\x1b\[[mK])"
    return re.compile(rf"(?:{edge}|{after_an_escape})(?:{phrases}){edge}", re.IGNORECASE)


def snippet_of(turn: Turn, query: Query) -> Snippet:
    matches = map(pattern_of(query).search, _as_shown(turn))
    match = next(filter(None, matches), None)
    text = match.string if match else next(_as_shown(turn), "")
    start, end = match.span() if match else (0, 0)
    before, after = text[max(start - SNIPPET_MARGIN, 0) : start], text[end : end + SNIPPET_MARGIN]
    if start > SNIPPET_MARGIN:
        before = "…" + re.sub(r"^\S{,20}\s+", "", before)
    if end + SNIPPET_MARGIN < len(text):
        after = re.sub(r"(?<!\s)\s+\S{,20}$", "", after) + "…"
    return Snippet(before, text[start:end][:MAX_QUERY_LENGTH], after)


def _as_shown(turn: Turn) -> Iterator[str]:
    """Every reading of the turn that the index holds, those nearest to the page's first."""
    texts = list(filter(None, search_index.searchable_texts(turn)))
    for text in texts:
        if _is_json(text):
            yield unescaped(text)
        yield from readings(text)
    # A phrase may span two messages, and a word may be spelled with other code points.
    for text in (*texts, "\n".join(texts)):
        for reading in readings(text):
            yield reading
            yield unicodedata.normalize("NFKC", reading).casefold()


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
