"""Making a turn fit, while its calls and results stay paired and its arguments stay JSON."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from memory.text.tokens import Count, clip, fair_shares, turn_tokens
from memory.transcript import Turn

MIN_TOKENS = 30
SHORT_ARGUMENT = 80
ATTEMPTS = 4


def shorten_turn(turn: Turn, tokens: int, count: Count) -> Turn | None:
    """The turn with its longest texts clipped to fit, or None if not even its frame would fit."""
    if tokens < MIN_TOKENS:
        return None
    texts: list[str] = []

    def take(text: str) -> str:
        texts.append(text)
        return ""

    room = tokens - turn_tokens(_with_texts(turn, take), count)
    sizes = [count(text) for text in texts]
    for _ in range(ATTEMPTS):
        if room < 2 * len(texts):
            return None
        shares = fair_shares(sizes, room)
        clipped = {
            text: text if size <= share else clip(text, share, count) or "…"
            for text, size, share in zip(texts, sizes, shares, strict=True)
        }
        short = _with_texts(turn, clipped.__getitem__)
        excess = turn_tokens(short, count) - tokens  # Escapes in arguments take room too.
        if excess <= 0:
            return short
        room -= excess + 2
    return None


def _with_texts(turn: Turn, change: Callable[[str], str]) -> Turn:
    def argument(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: argument(item) for key, item in value.items()}
        if isinstance(value, list):
            return [argument(item) for item in value]
        return change(value) if isinstance(value, str) and len(value) > SHORT_ARGUMENT else value

    messages = (
        replace(
            message,
            reasoning=message.reasoning and change(message.reasoning),
            content=message.content and change(message.content),
            tool_calls=tuple(
                replace(call, arguments=argument(call.arguments)) for call in message.tool_calls
            ),
        )
        for message in turn.messages
    )
    return Turn(turn.number, tuple(messages))
