"""What one page holds. A page may be a slice of an oversized turn."""

from bisect import bisect_left
from collections.abc import Callable

from msgspec.structs import replace

from memory.engines.extractive.notes import Note
from memory.state.pages import RawPage, turn_text
from memory.text.identity_cache import IdentityCache
from memory.transcript import Turn

NEAR = 2_000
FAR_LOOKS = 200
"""A note is looked for near the one before it, and only so often in all the rest of the turn."""


class PageNotes:
    """Each turn's notes are taken once, however many pages and requests hold it."""

    def __init__(self, read: Callable[[Turn], list[Note]]) -> None:
        self.of_turn = IdentityCache(read)
        self._offsets = IdentityCache(self._locate)

    def on(self, page: RawPage) -> list[Note]:
        if page.span is None:
            return [note for turn in page.turns for note in self.of_turn(turn)]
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
        return text[max(start - at, 0) : max(end - at, 0)]

    messages = (
        replace(each, reasoning=part(each.reasoning, thinks), content=part(each.content, says))
        for each, (thinks, says) in zip(turn.messages, _starts(turn), strict=True)
    )
    return (Turn(turn.number, tuple(messages)),)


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
