"""Scoring a page's notes for an intent that memory formed itself."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache
from itertools import islice

from memory.engines.extractive.choosing import gain
from memory.engines.extractive.notes import READABLE, Note
from memory.engines.extractive.page_notes import turns_on
from memory.engines.extractive.sources import definition, file_history, printed_line
from memory.state.pages import RawPage
from memory.text.prose import names
from memory.text.relevance import topic_words, vocabulary
from memory.text.steps import steps_of
from memory.text.values import holds, identifiers, occurrences

MAX_TERMS = 10
CUTOFF = 0.3
"""A note that scores less than this share of the best is filler."""
LINES_PER_SOURCE = 3
MAX_LINES = 8
SMALL_RECORD = 60
"""A record of up to so many fields comes with all that is nested in it."""
NEARBY = 250
MAX_MENTIONS = 12

_IN_CODE = re.compile(r"the (file|definition of) `([^`]{1,300})`")
_CODE_SPAN = re.compile(r"`(\w{1,100})`")
_REFERENCE = re.compile(r"_id: |, ")
"""A field that only points to a record, or lists it among others, says nothing about it."""
_FIGURE = re.compile(r"\d\d:\d\d|-?\d{2,9}(?:\.\d{1,4})?$")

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
        spoken_of = [*identifiers(quote := intent[len(question) :]), *_CODE_SPAN.findall(quote)]
        told = file_history(name, steps) if kind == "file" else definition(name, steps, spoken_of)
        yield from ((note, 3 + len(note.text) / 500) for note in told)
    for value in named:
        yield from ((note, 2.0) for note in printed_line(value, steps))
    given = [note for note in notes if not note.source.by_agent]
    found = _about(named, terms, given) if named or in_code else _for_request(terms, given)
    scores = dict(found)
    if named:
        # The items of a named record belong to it, whatever was said of them.
        own = {note.record for note in scores if note.record.quote.lstrip("#") in named}
        known = _retold(own, given, in_view)
    else:
        # To choose among a list's items takes all that match, so one that is new brings the rest.
        items = {note.record for note in scores if note.record.opens_record}
        known = {record for record in items if record.quote in in_view}
        fresh = {record.listing for record in items - known if record.listing}
        known = {record for record in known if record.listing not in fresh}
    for note, score in scores.items():
        if note.record in known or (named and note.outermost in known):
            continue
        # A field that is in view may belong to another record, so a record comes whole.
        if note.shape == "field" and note.record.opens_record:
            yield note, score
        elif note.kind == "request" and all(map(in_view.__contains__, identifiers(note.text))):
            continue  # The person is only saying it again.
        elif note.text not in in_view:
            yield note, score


def _retold(records: Set[Note], notes: list[Note], in_view: str) -> set[Note]:
    """The items of a list that are in view with a figure of theirs, as an offer has its price."""
    figures: dict[Note, list[str]] = {}
    for note in notes:
        is_detail = note.record in records and note.record.listing and not note.opens_record
        if is_detail and (figure := _FIGURE.match(note.quote)):
            figures.setdefault(note.record, []).extend((figure[0], figure[0].removeprefix("0")))
    return {
        record
        for record, own in figures.items()
        for at in islice(occurrences(record.quote, in_view), MAX_MENTIONS)
        if any(holds(in_view[max(at - 40, 0) : at + NEARBY], figure) for figure in own)
    }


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
        if any(note.shape == "field" for note in holders):
            yield from _records_of(holders, terms, [n for n in notes if n.shape == "field"])
        for note in notes if holders else ():
            is_readable = note.shape != "field" and note.weight >= READABLE and " " in note.text
            if is_readable and note in holders:
                pull = sum(map(note.text.lower().__contains__, terms))
                yield note, min(note.weight, 3.0) * (1 + pull / MAX_TERMS)


def _records_of(holders: Set[Note], terms: list[str], fields: list[Note]) -> Scores:
    """A named record's own fields, then the items in it that were spoken of, then the rest."""
    sizes = Counter(note.outermost for note in fields)
    nested = [note for note in fields if note.outermost in holders and note.record.anchor]
    spoken_of = {
        note.record
        for note in nested
        if not vocabulary(f"{note.under} {note.quote}").isdisjoint(terms)
    }
    for note in fields:
        if note.record.anchor and note.outermost in holders:
            if note.record in spoken_of or sizes[note.outermost] <= SMALL_RECORD:
                yield note, 1.8 if note.record in spoken_of else 1.5
        elif note.record in holders and note.record.opens_record:
            yield note, 3.0 if note in holders else 2.0
        elif note in holders and not _REFERENCE.search(note.text):
            yield note, 3.0


def _for_request(terms: list[str], notes: list[Note]) -> Scores:
    """What speaks to the request. An item of a list, or an object such as an address, is whole."""
    scores = dict(_matching(terms, notes))
    best = {_part(note): scores[note] for note in sorted(scores, key=scores.__getitem__)}
    return ((note, best[part]) for note in notes if best and (part := _part(note)) in best)


def _part(note: Note) -> object:
    if note.record.listing:
        return note.record
    group, dot, _ = note.text.partition(": ")[0].partition(".")
    return (note.source, note.anchor, group) if dot and note.shape == "field" else note


def _matching(terms: list[str], notes: list[Note]) -> Scores:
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
