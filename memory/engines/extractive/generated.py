"""Scoring a page's notes for an intent that memory formed itself."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache

from memory.engines.extractive.choosing import gain
from memory.engines.extractive.notes import READABLE, Note
from memory.engines.extractive.page_notes import turns_on
from memory.engines.extractive.sources import definition, file_history, printed_line
from memory.state.pages import RawPage
from memory.text.prose import names
from memory.text.relevance import topic_words, vocabulary
from memory.text.steps import steps_of
from memory.text.values import holds, identifiers

MAX_TERMS = 10
CUTOFF = 0.3
"""A note that scores less than this share of the best is filler."""
LINES_PER_SOURCE = 3
MAX_LINES = 8

_IN_CODE = re.compile(r"the (file|definition of) `([^`]{1,300})`")

Scores = Iterator[tuple[Note, float]]


def refill_scores(intent: str, notes: list[Note], known: Set[str]) -> Scores:
    """Every note that adds a value, and most of all those that the intent points to."""
    named, terms = frozenset(identifiers(intent)), _pointers(intent)[1]
    linked = {note.source for note in notes if not named.isdisjoint(note.values)}
    for note in notes:
        if not note.weight or note.values <= known:
            continue
        pull: float = sum(map(note.text.lower().__contains__, terms))
        if note.source in linked:
            pull += 0.5 if named.isdisjoint(note.values | note.record.values) else 2
        yield note, gain(note, known, terse=True) * (1 + pull)


def follow_up_scores(intent: str, page: RawPage, notes: list[Note], in_view: str) -> Scores:
    """What results and people said of what the intent names, or else of the request that it
    quotes. The agent's own words would tell it nothing new, and may have been wrong."""
    question = intent.partition("“")[0]
    named, terms = _pointers(_IN_CODE.sub("", question) + intent[len(question) :])
    in_code = _IN_CODE.findall(question)
    steps = [step for turn in turns_on(page) for step in steps_of(turn)]
    for kind, name in in_code:
        notes_of = file_history if kind == "file" else definition
        yield from ((note, 3 + len(note.text) / 500) for note in notes_of(name, steps))
    for value in named:
        yield from ((note, 2.0) for note in printed_line(value, steps))
    given = [note for note in notes if not note.source.by_agent]
    found = _about(named, terms, given) if named or in_code else _for_request(terms, given)
    for note, score in found:
        # A field that is in view may belong to another record, so a named record comes whole.
        if note.shape == "field" and note.anchor:
            if named or note.record.quote not in in_view:
                yield note, score
        elif note.kind == "request" and all(map(in_view.__contains__, identifiers(note.text))):
            continue  # The person is only saying it again.
        elif note.text not in in_view:
            yield note, score


def to_the_point(ranked: Iterable[Note], scores: Mapping[Note, float]) -> Iterator[Note]:
    """The best notes: a few lines from each source, and none that would only fill room."""
    best = max(scores.values(), default=0.0)
    lines: Counter[object] = Counter()
    for note in ranked:
        if scores[note] < best * CUTOFF:
            return
        if note.shape != "field":
            if lines[note.source] == LINES_PER_SOURCE or lines.total() == MAX_LINES:
                continue
            lines[note.source] += 1
        yield note


@lru_cache(maxsize=16)
def _pointers(intent: str) -> tuple[tuple[str, ...], list[str]]:
    """The values that an intent names, and the words of the sentence that it quotes."""
    question, _, quote = intent.partition("“")
    question = question.rpartition("?")[0]
    terms = [term for term in topic_words(quote) if len(term) > 2 or not term.isascii()]
    return (*identifiers(question), *names(question)), terms[:MAX_TERMS]


def _about(named: tuple[str, ...], terms: list[str], notes: list[Note]) -> Scores:
    for value in named:
        holders = {note for note in notes if value in note.text and holds(note.text, value)}
        for note in notes if holders else ():
            if note.shape == "field":
                if note in holders or note.record in holders:
                    refers = not note.opens_record and "_id: " in note.text and note in holders
                    yield note, 0.8 if refers else 3.0 if note in holders else 2.0
            elif note in holders and note.weight >= READABLE and " " in note.text:
                pull = sum(map(note.text.lower().__contains__, terms))
                yield note, min(note.weight, 3.0) * (1 + pull / MAX_TERMS)


def _for_request(terms: list[str], notes: list[Note]) -> Scores:
    """What results and the person said that has two of the request's words."""
    for note in notes:
        if note.weight < (0.1 if note.shape == "field" else READABLE):
            continue
        text = f"{note.under} {note.text}".lower()
        if sum(map(text.__contains__, terms)) < 2:
            continue
        if note.kind != "request" or note.text not in note.values:  # It gave a value.
            matched = len(vocabulary(text).intersection(terms))
            if matched > 1:
                # A record's own entries answer better than its mentions in other records.
                is_mention = note.shape == "field" and note.record.anchor and "_id" in note.text
                yield note, matched**2 * (0.25 if is_mention else 1.0)
