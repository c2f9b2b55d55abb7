"""Placing words that a reviewer selected, or a model quoted, in the turn that they came from."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct

from annotation.kinds import MAX_TEXT_LENGTH, Position, Quote
from memory.transcript import Turn

_VISIBLE = re.compile(r"(?P<kept>\S+)")
_LETTERS = re.compile(r"\\+(?:u(?P<code>[0-9a-fA-F]{4})|[bfnrt])?|(?P<kept>[^\W_]+)")


class Selected(Struct, frozen=True):
    """What a selection covers of one part of a message, as a page showed it."""

    message: Position
    part: str
    """`reasoning`, `content`, or `call` and its index, as in `call 0`."""
    text: str
    near: Position = 0
    """About where in the part it starts, to tell repeated words apart."""


class _Part(NamedTuple):
    start: int
    """In the turn's text."""
    text: str


def find_quote(turn: Turn, selection: Sequence[Selected]) -> Quote | None:
    """The stretch of the turn from the first selected word to the last."""
    parts = dict(_parts(turn))
    pieces = [piece for piece in selection if (piece.message, piece.part) in parts]
    if not pieces:
        return None
    ends: list[int] = []
    for piece in pieces:
        part = parts[piece.message, piece.part]
        span = _span(part.text, piece)
        ends += (part.start + end for end in span or (0, len(part.text)))
    start, end = min(ends), min(max(ends), min(ends) + MAX_TEXT_LENGTH)
    message, text = pieces[0].message, turn.text[start:end]
    if {(piece.message, piece.part) for piece in pieces} == {(message, "content")}:
        offset = parts[message, "content"].start
        return Quote(message, start - offset, end - offset, text)
    return Quote(message, start, end, text, within="turn")


def quote_of(turn: Turn, words: str) -> Quote | None:
    """The first place where a seen message has these words, whatever their spacing."""
    for (message, name), part in _parts(turn):
        piece = Selected(message, name, words)
        if not turn.messages[message].unseen and _span(part.text, piece):
            return find_quote(turn, [piece])
    return None


def is_in_place(quote: Quote, turn: Turn) -> bool:
    if not quote.text or quote.message >= len(turn.messages):
        return False
    source = turn.text if quote.within == "turn" else turn.messages[quote.message].content
    return source[quote.start : quote.end] == quote.text


def _parts(turn: Turn) -> Iterator[tuple[tuple[int, str], _Part]]:
    whole, position = turn.text, 0
    for index, message in enumerate(turn.messages):
        texts = {"reasoning": message.reasoning, "content": message.content}
        for number, call in enumerate(message.tool_calls):
            texts[f"call {number}"] = f"{call.name}({call.arguments_text})"
        for name, text in texts.items():
            if text:
                position = whole.index(text, position)
                yield (index, name), _Part(position, text)
                position += len(text)


def _span(source: str, piece: Selected) -> tuple[int, int] | None:
    return _find(source, piece, _VISIBLE) or _find(source, piece, _LETTERS)


def _find(source: str, piece: Selected, compared: re.Pattern[str]) -> tuple[int, int] | None:
    """The occurrence closest to where the piece was seen, going by the `compared` characters.

    A page folds JSON, decodes its escapes and shows a call's arguments without their braces.
    """
    runs = list(_runs(source, compared))
    if not runs or not (wanted := "".join(run for run, _ in _runs(piece.text, compared))):
        return None
    squeezed = "".join(run for run, _ in runs)
    starts = [0, *accumulate(len(run) for run, _ in runs)]

    def span_of(position: int) -> tuple[int, int]:
        index = bisect_right(starts, position) - 1
        match = runs[index][1]
        start = match.start() + position - starts[index]
        return (start, start + 1) if match["kept"] else match.span()

    near = bisect_right(range(len(squeezed)), piece.near, key=lambda at: span_of(at)[0])
    found = {squeezed.rfind(wanted, 0, near + len(wanted) - 1), squeezed.find(wanted, near)} - {-1}
    spans = [(span_of(at)[0], span_of(at + len(wanted) - 1)[1]) for at in sorted(found)]
    return min(spans, key=lambda span: abs(span[0] - piece.near), default=None)


def _runs(text: str, compared: re.Pattern[str]) -> Iterator[tuple[str, re.Match[str]]]:
    for match in compared.finditer(text):
        if match["kept"]:
            yield match["kept"], match
        elif match["code"] and (letter := chr(int(match["code"], 16))).isalnum():
            yield letter, match
