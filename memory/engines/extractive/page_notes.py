"""What one page holds. A page may be a slice of an oversized turn."""

import json
from bisect import bisect_left
from collections.abc import Callable
from math import ceil

from msgspec.structs import replace

from memory.engines.extractive.notes import Note
from memory.state.pages import RawPage, Span, turn_text
from memory.text.code import GAP
from memory.text.identity_cache import IdentityCache
from memory.text.values import parse_json
from memory.transcript import Turn

NEAR = 2_000
FAR_LOOKS = 200
"""A note is looked for near the one before it, and only so often in all the rest of the turn."""
HUGE_CHARS = 1_000_000
"""Notes take fifty times the room of their text, so a longer turn is read a page at a time."""
PARSED_CHARS = 100_000
"""Each slice of a shorter turn can afford to read all of its JSON."""
RECORD_CHARS = 20_000
FALSE_STARTS = 50

_decoder = json.JSONDecoder()


class PageNotes:
    """Each turn's notes are taken once, however many pages and requests hold it."""

    def __init__(self, read: Callable[[Turn], list[Note]]) -> None:
        self._read = read
        self.of_turn = IdentityCache(read)
        self._offsets = IdentityCache(self._locate)

    def on(self, page: RawPage) -> list[Note]:
        if page.span is None:
            return [note for turn in page.turns for note in self.of_turn(turn)]
        if _is_huge(page.turns[0]):
            return self._read(_with_whole_records(page, page.span))
        offsets = self._offsets(page.turns[0])
        start, end = (bisect_left(offsets, offset) for offset in page.span)
        return self.of_turn(page.turns[0])[start:end]

    def _locate(self, turn: Turn) -> list[int]:
        """Where each note starts in the turn's page text, as near as its words can be found."""
        text, offset, offsets, far_looks = turn_text(turn), 0, [], FAR_LOOKS
        for note in self.of_turn(turn):
            quote = (note.quote or note.text)[:40].partition('"')[0]
            found = text.find(quote, offset, offset + NEAR)
            if found < 0 and far_looks and len(quote) > 12:
                found, far_looks = text.find(quote, offset), far_looks - 1
            offset = max(offset, found)
            offsets.append(offset)
        return offsets


def turns_on(page: RawPage) -> tuple[Turn, ...]:
    """The page's turns. A slice has all of its turn's calls, and only its own part of the text."""
    if page.span is None:
        return page.turns
    turn, (start, end) = page.turns[0], page.span

    def part(text: str, at: int) -> str:
        kept = text[max(start - at, 0) : max(end - at, 0)]
        return kept and f"{GAP}\n" * (start > at) + kept + f"\n{GAP}" * (end < at + len(text))

    messages = (
        replace(each, reasoning=part(each.reasoning, thinks), content=part(each.content, says))
        for each, (thinks, says) in zip(turn.messages, _starts(turn), strict=True)
    )
    return (Turn(turn.number, tuple(messages)),)


def readable_turns(page: RawPage) -> tuple[Turn, ...]:
    """The page's turns, with only the messages that a slice reaches, and its records whole."""
    if page.span is None:
        return page.turns
    whole, (start, end) = page.turns[0], page.span
    if sum(len(message.content) for message in whole.messages) > PARSED_CHARS:
        return (_with_whole_records(page, page.span),)
    messages = []
    parts = zip(whole.messages, turns_on(page)[0].messages, _starts(whole), strict=True)
    for message, part, (_, at) in parts:
        text = message.content
        if part.content not in ("", text) and (data := parse_json(text)):
            if isinstance(data, list):  # Its rows are taken to be of like length.
                first, stop = (len(data) * max(each - at, 0) / len(text) for each in (start, end))
                text = json.dumps(data[int(first) : ceil(stop)], ensure_ascii=False)
            messages.append(
                replace(part, content=text if len(text) < RECORD_CHARS else part.content)
            )
        elif part.content or part.reasoning or part.role == "assistant":
            messages.append(part)
    return (Turn(whole.number, tuple(messages)),)


def _has_huge_text(turn: Turn) -> bool:
    """Each slice has all of the turn's calls, so those must be short."""
    is_huge = sum(len(message.content) for message in turn.messages) > HUGE_CHARS
    calls = (call for message in turn.messages for call in message.tool_calls)
    return is_huge and sum(len(call.arguments_text) for call in calls) < RECORD_CHARS


def _with_whole_records(page: RawPage, span: Span) -> Turn:
    """A slice of JSON is no JSON, so it is given the records that start in it."""
    whole, [cut] = page.turns[0], turns_on(page)
    messages = []
    for message, part, (_, at) in zip(whole.messages, cut.messages, _starts(whole), strict=True):
        records = ""
        if part.content and message.content[:100].lstrip().startswith(("{", "[")):
            start = max(span[0] - at, 0)
            length = min(span[1] - at, len(message.content)) - start
            records = _records_in(message.content[start : start + length + RECORD_CHARS], length)
        if part.content or part.reasoning or part.role == "assistant":
            messages.append(replace(part, content=records or part.content))
    return Turn(whole.number, tuple(messages))


def _records_in(text: str, stop: int) -> str:
    """The objects that start before `stop`, as an array. Nothing, if they leave out much."""
    records, start, false_starts = [], 0, 0
    while false_starts < FALSE_STARTS and (start := text.find("{", start, stop)) >= 0:
        try:
            end = _decoder.raw_decode(text, start)[1]
            records.append(text[start:end])
        except (ValueError, RecursionError):
            end, false_starts = start + 1, false_starts + 1
        start = end
    return f"[{','.join(records)}]" if sum(map(len, records)) > 0.8 * stop else ""


def _find_starts(turn: Turn) -> list[tuple[int, int]]:
    """Where each message's reasoning and content stand in the turn's page text."""
    text, offset, starts = turn_text(turn), 0, []
    for message in turn.messages:
        thinks = max(text.find(message.reasoning, offset), offset)
        says = max(text.find(message.content, thinks + len(message.reasoning)), offset)
        offset = says + len(message.content)
        starts.append((thinks, says))
    return starts


_starts = IdentityCache(_find_starts, capacity=4)
_is_huge = IdentityCache(_has_huge_text, capacity=4)
