"""The answer to an intent that memory formed itself: its sources, quoted as whole as they fit."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from memory.engines.extractive.quoting.calls import call_text
from memory.engines.extractive.quoting.output import lines_of
from memory.engines.extractive.quoting.pieces import Quoted, QuotePiece, abridged, cut
from memory.engines.extractive.quoting.records import (
    NARROW,
    WIDE,
    Interest,
    QuotedRecord,
    quote_record,
)
from memory.events import Passage
from memory.state.requests import RecallAnswer, RecallSource
from memory.text.code import GAP, body_of, code_shown, owner_of
from memory.text.tokens import estimate_tokens
from memory.text.values import holds, identifiers, parse_json

CALL_CHARS = 150
LINE_CHARS = 300
CHARS_A_TOKEN = 2


def quote_sources(sources: Sequence[RecallSource], tokens: int) -> RecallAnswer:
    quotes = [_quote(source, tokens // len(sources)) for source in sources]
    # Of several changes, none is shown without those that came after it.
    changes = [quote for quote, each in zip(quotes, sources, strict=True) if each.kind == "change"]
    for earlier, later in reversed(list(pairwise(changes))):
        earlier.only_beside(later.best)
    text, kept = abridged(quotes, tokens)
    passages = dict.fromkeys(each for pieces in kept.values() for each in _passages(pieces))
    cites = tuple(quote.turn for quote in kept)
    return RecallAnswer(text, passages=tuple(passages), cites=cites)


def _quote(source: RecallSource, tokens: int) -> Quoted:
    kind, name, step, spoken = source
    quote = Quoted(step.turn, call_text(step, CALL_CHARS))
    if kind == "change":
        quote.heading = f"The agent itself ran {call_text(step, tokens * CHARS_A_TOKEN)}"
        quote.add(1.0)
    elif kind == "definition":
        owner = owner_of(name, code := code_shown(step))
        quote.heading += f", in class {owner}" * bool(owner)
        lines = body_of(name, code).split("\n")
        quote.places, before = len(lines), None
        for place, line in enumerate(lines):
            piece = quote.add(1.0, line, place)
            piece.needs, before = before, piece
    elif kind == "line":
        lines = lines_of(step.result)
        quote.places = len(lines)
        for place in [n for n, line in enumerate(lines) if holds(line, name)][:3]:
            quote.add(1.0, cut(lines[place].strip(), LINE_CHARS), place)
    else:
        data, interest = parse_json(step.result), Interest.of(spoken, f"{name} {spoken}")
        # Every row with fewer columns is better than some rows.
        for widest in (WIDE, NARROW - 1):
            quote = QuotedRecord(step.turn, quote.heading, widest=widest)
            quote_record(quote, data, step.call.arguments, interest)
            if kind == "row" or estimate_tokens(quote.written(quote.pieces)) < tokens * 1.2:
                break
        if kind == "row":
            quote.pieces = [piece for piece in quote.pieces if piece.text[:1] in "{["]
            quote.pieces = [piece for piece in quote.pieces if holds(piece.text, name)]
    return quote


def _passages(pieces: list[QuotePiece]) -> Iterator[Passage]:
    """The words that can be found in the turn. A record is written in a shorter form."""
    for piece in pieces:
        if isinstance(piece.quote, QuotedRecord):
            values = (each for each in identifiers(piece.text) if any(map(str.isdigit, each)))
            yield from (Passage(piece.quote.turn, value) for value in values)
        elif GAP not in piece.text and len(text := piece.text.strip()) > 2:
            yield Passage(piece.quote.turn, text)
