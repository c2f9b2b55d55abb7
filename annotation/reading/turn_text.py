"""Turns as numbered text: whole, shortened, or in parts that each fit a model's context."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory.text.tokens import clip, estimate_tokens, fair_shares
from memory.transcript import Message, Turn

_FALSE_HEADING = re.compile(r"(?m)^\[(?=turn \d)")


class RunPart(NamedTuple):
    first: int
    last: int
    text: str


def numbered_text(turns: Sequence[Turn], tokens: int | None = None) -> str:
    """To fit `tokens`, short turns stay whole and the long ones lose their middles."""
    bodies = [_body(turn) for turn in turns]
    if tokens is not None:
        room = tokens - sum(estimate_tokens(_headed(turn.number, "")) for turn in turns)
        shares = fair_shares(list(map(estimate_tokens, bodies)), max(room, 0))
        bodies = list(map(clip, bodies, shares))
    return "".join(map(_headed, (turn.number for turn in turns), bodies)).rstrip()


def split_into_parts(turns: Sequence[Turn], tokens: int) -> list[RunPart]:
    """Nothing is left out: a turn that is too long for one part goes on in the next."""
    groups: list[list[tuple[int, str]]] = [[]]
    used = 0
    for turn in turns:
        for piece in _pieces(turn, tokens):
            size = estimate_tokens(piece)
            if groups[-1] and used + size > tokens:
                groups.append([])
                used = 0
            groups[-1].append((turn.number, piece))
            used += size
    return [
        RunPart(group[0][0], group[-1][0], "".join(piece for _, piece in group).rstrip())
        for group in groups
        if group
    ]


def _pieces(turn: Turn, tokens: int) -> Iterator[str]:
    body = _body(turn)
    size = estimate_tokens(body)
    if size + 10 <= tokens:
        yield _headed(turn.number, body)
        return
    start, usual = 0, max(len(body) * tokens * 9 // (size * 10), 1)
    while start < len(body):
        length = usual
        while length > 1 and estimate_tokens(body[start : start + length]) + 10 > tokens:
            length //= 2
        end = start + length
        if end < len(body) and (space := body.rfind(" ", start + length // 2, end)) > start:
            length = space - start
        yield _headed(turn.number, body[start : start + length], ", continued" if start else "")
        start += length


def _headed(number: int, body: str, remark: str = "") -> str:
    return f"[turn {number}{remark}]\n{body}\n\n"


def _body(turn: Turn) -> str:
    text = "\n".join(line for m in turn.messages if not m.unseen for line in _lines(m))
    return _FALSE_HEADING.sub("(", text) or ("(taken back)" if turn.is_rewound else "(empty)")


def _lines(message: Message) -> Iterator[str]:
    speaker = _speaker(message)
    if message.reasoning:
        yield f"{speaker} thinks: {message.reasoning}"
    if message.content or not (message.reasoning or message.tool_calls):
        yield f"{speaker}: {message.content}"
    if message.images:
        yield f"({len(message.images)} image(s), not shown)"
    for call in message.tool_calls:
        yield f"{speaker} calls {call.name}({call.arguments_text})"


def _speaker(message: Message) -> str:
    if message.role == "tool":
        ending = "error" if message.is_error else "result"
        return f"{ending} of {message.tool_name}" if message.tool_name else ending
    if message.from_harness:
        return "harness"
    return message.speaker or ("agent" if message.role == "assistant" else message.role)
