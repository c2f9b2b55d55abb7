"""Pages: consecutive turns as plain text, kept whole outside the context."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from memory.events import Page
from memory.text.identity_cache import IdentityCache
from memory.text.tokens import Count, clip, estimate_tokens, fair_shares
from memory.transcript import Message, Turn, seen_turns

Span = tuple[int, int]


def message_text(message: Message) -> str:
    """A message as a memory model reads it: who spoke, then reasoning, words and calls."""
    if message.role == "tool":
        who = f"{'error' if message.is_error else 'result'} of {message.tool_name or 'the call'}"
    else:
        who = "agent" if message.role == "assistant" else message.role
        who += f" ({message.speaker})" if message.speaker else ""
    lines = [f"{who} thinks: {message.reasoning}"] if message.reasoning else []
    if message.content or not (message.reasoning or message.tool_calls):
        lines.append(f"{who}: {message.content}")
    lines += (f"{who} calls {call.name}({call.arguments_text})" for call in message.tool_calls)
    return "\n".join(lines)


def turn_text(turn: Turn) -> str:
    """A turn's page text. Stored spans point into it, so its form is fixed."""
    seen = (message_text(message) for message in turn.messages if not message.unseen)
    return "\n".join((f"[turn {turn.number}]", *seen))


_split_turn_text = IdentityCache(turn_text, capacity=4)
"""An oversized turn has many pages, and each is a slice of the one text."""


def turns_text(turns: Sequence[Turn], tokens: int) -> str:
    """The turns in about `tokens`. Short turns stay whole, and the long ones share what is left."""
    texts = [turn_text(turn) for turn in turns]
    shares = fair_shares([estimate_tokens(text) for text in texts], tokens)
    return "\n\n".join(map(clip, texts, shares))


@dataclass(frozen=True)
class RawPage:
    """What a page holds: whole turns, or one span of an oversized turn."""

    number: int
    turns: tuple[Turn, ...]
    span: Span | None = None

    @classmethod
    def of(cls, page: Page, turns: Sequence[Turn]) -> "RawPage":
        paged = seen_turns(turns[page.first_turn : page.last_turn + 1])
        return cls(page.number, tuple(paged), page.span)

    @cached_property
    def text(self) -> str:
        if self.span is None:
            return "\n\n".join(map(turn_text, self.turns))
        start, end = self.span
        heading = f"[turn {self.turns[0].number}, continued]\n" if start else ""
        return heading + _split_turn_text(self.turns[0])[start:end]


def pack_pages(
    turns: Sequence[Turn], sizes: Sequence[int], page_tokens: int, count: Count
) -> Iterator[tuple[tuple[Turn, ...], Span | None, int]]:
    """Group consecutive turns into pages, with their sizes. An oversized turn is split."""
    group: list[Turn] = []
    used = 0
    for turn, size in zip(turns, sizes, strict=True):
        if group and used + size > page_tokens:
            yield tuple(group), None, used
            group, used = [], 0
        if size > page_tokens:
            for span, tokens in _split(turn_text(turn), size, page_tokens, count):
                yield (turn,), span, tokens
        else:
            group.append(turn)
            used += size
    if group:
        yield tuple(group), None, used


def _split(text: str, size: int, page_tokens: int, count: Count) -> Iterator[tuple[Span, int]]:
    """Cut a text into parts of like size, at line ends where there are any."""
    parts = -(-size * 11 // (page_tokens * 10))
    start = 0
    while start < len(text):
        length = len(text) // parts + 1
        if len(text) - start < length * 1.25:
            length = len(text) - start
        while True:
            end = min(start + length, len(text))
            if end < len(text):
                end = text.rfind("\n", start + length * 9 // 10, end) + 1 or end
            tokens = count(text[start:end])
            if tokens <= page_tokens or length == 1:
                break
            length = max(1, length * page_tokens * 9 // (tokens * 10))
        yield (start, end), tokens
        start = end
