"""Styled stretches of text that know where they came from, so that a selection can be quoted."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

MAX_MARKS = 60
MAX_SPANS = 6_000
"""In one block, since each is an element in the page."""

Pattern = re.Pattern[str] | None


class StyledText(NamedTuple):
    text: str
    at: int | None
    """Where it starts in its part of the message. None for a note of our own."""
    style: str = ""
    """CSS classes, which never come from the text."""


class RenderLimit(NamedTuple):
    lines: int
    characters: int


FIRST_LINES = RenderLimit(2, 200)


def note(text: str) -> StyledText:
    return StyledText(text, None, "note")


def clip(text: str, room: RenderLimit) -> str:
    start = text[: room.characters]
    kept = "\n".join(start.split("\n", room.lines)[: room.lines])
    # Hiding a few words costs a reader more than it saves.
    return text if len(text) - len(kept) < 100 and text.count("\n") < room.lines + 4 else kept


def clip_spans(spans: Sequence[StyledText], room: RenderLimit) -> tuple[list[StyledText], int]:
    """Those that fit, and how many characters do not."""
    whole = "".join(span.text for span in spans)
    kept = list(islice(_between(spans, 0, len(clip(whole, room))), MAX_SPANS))
    return kept, len(whole) - sum(len(span.text) for span in kept)


def clip_middle(spans: Sequence[StyledText], room: RenderLimit) -> tuple[list[StyledText], int]:
    """The same for a failure, whose cause is usually in its last lines."""
    whole = "".join(span.text for span in spans)
    head = len(clip(whole, FIRST_LINES))
    tail = len(whole.rstrip()) - len(clip(whole.rstrip()[::-1], room))
    if tail - head < 100:
        return list(spans), 0
    gap = note("\n⋯\n")
    return [*_between(spans, 0, head), gap, *_between(spans, tail, len(whole))], tail - head


def _between(spans: Iterable[StyledText], start: int, end: int) -> Iterator[StyledText]:
    position = 0
    for text, at, style in spans:
        if position >= end:
            return
        skipped = max(0, start - position)
        if kept := text[skipped : end - position]:
            yield StyledText(kept, None if at is None else at + skipped, style)
        position += len(text)


def escaped(text: str) -> str:
    # A browser drops a bare carriage return, which would shift every later offset.
    return html.escape(text).replace("\r", "&#13;").replace("\x1b", "\N{SYMBOL FOR ESCAPE}")


def to_html(spans: Sequence[StyledText], pattern: Pattern = None) -> str:
    """Spans that were adjacent in the source share an element, whose `data-at` is their offset."""
    parts, end = [], None
    for span in _with_marks(spans, pattern) if pattern else spans:
        if span.at != end:
            parts.append("" if end is None else "</span>")
            parts.append("" if span.at is None else f'<span data-at="{span.at}">')
        end = None if span.at is None else span.at + len(span.text)
        text = escaped(span.text)
        if span.style == "mark":
            text = f"<mark>{text}</mark>"
        elif span.style:
            tag = {"added": "ins", "removed": "del"}.get(span.style.partition(" ")[0], "span")
            text = f'<{tag} class="{span.style}">{text}</{tag}>'
        parts.append(text)
    return "".join(parts) + ("" if end is None else "</span>")


def _with_marks(spans: Iterable[StyledText], pattern: re.Pattern[str]) -> Iterator[StyledText]:
    """A match may run over several spans, as a phrase does whose first word is coloured."""
    spans = list(spans)
    found = islice(pattern.finditer("".join(span.text for span in spans)), MAX_MARKS)
    edges = [edge for match in found for edge in match.span()][::-1]
    position = 0
    for text, at, style in spans:
        while text:
            while edges and edges[-1] <= position:
                edges.pop()
            length = min(len(text), edges[-1] - position) if edges else len(text)
            yield StyledText(text[:length], at, "mark" if len(edges) % 2 else style)
            text, at, position = (
                text[length:],
                None if at is None else at + length,
                position + length,
            )
