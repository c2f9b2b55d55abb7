"""How a message is laid out for reading. Templates reach this through the `readable` tag."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from memory.transcript import Message, ToolCall, Turn
from studio.runs.folding import fold_json

MAX_SHOWN = 200_000
"""Even an opened message stops here, since a browser lays out megabytes of text slowly."""
INLINE_ARGUMENT = 100
ARGUMENTS_SHOWN = 20
CALLS_SHOWN = 12
BLOCKS_SHOWN = 9

_FENCED = re.compile(r"(^```.*?(?:^```|\Z))", re.MULTILINE | re.DOTALL)
_HUNK = re.compile(r"^(@@ -\d|\*\*\* (Begin Patch|Update File))", re.MULTILINE)


class Room(NamedTuple):
    lines: int
    characters: int


PROSE, ASIDE, OUTPUT = Room(24, 2_400), Room(5, 500), Room(8, 900)
OPENED = Room(MAX_SHOWN, MAX_SHOWN)


class Block(NamedTuple):
    style: str
    """`prose`, `code` or `diff`."""
    text: str


class Shown(NamedTuple):
    blocks: list[Block]
    """Joined, they are the start of the text, so that offsets in the page are offsets in it."""
    hidden: int
    """How many characters were left off the end."""


class ShownCall(NamedTuple):
    name: str
    number: int | None
    """Its place among parallel calls, which heads its result too."""
    unanswered: bool
    inline: list[tuple[str, str]]
    long: list[tuple[str, Shown]]


class Readable(NamedTuple):
    message: Message
    who: str
    answers: str
    """For a result, the call that it belongs to, unless that is plain."""
    reasoning: Shown
    content: Shown
    calls: list[ShownCall]
    hidden_calls: int


def readable(message: Message, turn: Turn | None, opened: bool) -> Readable:
    def room(clipped: Room) -> Room:
        return OPENED if opened else clipped

    if message.role == "tool":
        content = _output(message.content, room(OUTPUT))
    else:
        is_aside = message.role == "system" or message.from_harness
        content = _prose(message.content, room(ASIDE if is_aside else PROSE))
    calls = message.tool_calls if opened else message.tool_calls[:CALLS_SHOWN]
    numbered = len(message.tool_calls) > 1
    return Readable(
        message,
        _who(message),
        _call_answered(message, turn) if turn and message.role == "tool" else "",
        _prose(message.reasoning, room(ASIDE)),
        content,
        [
            _call(call, number if numbered else None, _is_unanswered(call, turn), room(OUTPUT))
            for number, call in enumerate(calls, 1)
        ],
        len(message.tool_calls) - len(calls),
    )


def _who(message: Message) -> str:
    if message.role == "tool":
        return "error" if message.is_error else "result"
    return "harness" if message.from_harness else message.role.replace("assistant", "agent")


def _call_answered(result: Message, turn: Turn) -> str:
    for number, call in enumerate(turn.tool_calls, 1):
        if call.id == result.call_id:
            return f"{number}. {call.name}" if len(turn.tool_calls) > 1 else ""
    return result.tool_name or ("answers no call in the log" if turn.tool_calls else "")


def _is_unanswered(call: ToolCall, turn: Turn | None) -> bool:
    return bool(turn and all(message.call_id != call.id for message in turn.messages))


def _clip(text: str, room: Room) -> str:
    start = text[: room.characters]
    kept = "\n".join(start.split("\n", room.lines)[: room.lines])
    # Hiding a few words costs a reader more than it saves.
    return text if len(text) - len(kept) < 100 and text.count("\n") < room.lines + 4 else kept


def _prose(text: str, room: Room) -> Shown:
    kept = _clip(text, room)
    return Shown(list(_blocks(kept)), len(text) - len(kept))


def _blocks(text: str) -> Iterator[Block]:
    for position, part in enumerate(_FENCED.split(text, BLOCKS_SHOWN)):
        if part:
            yield _code(part) if position % 2 else Block("prose", part)


def _output(text: str, room: Room) -> Shown:
    if len(text) <= MAX_SHOWN:
        text = fold_json(text)
    kept = _clip(text, room)
    return Shown([_code(kept)] if kept else [], len(text) - len(kept))


def _code(text: str) -> Block:
    return Block("diff" if _HUNK.search(text) else "code", text)


def _call(call: ToolCall, number: int | None, unanswered: bool, room: Room) -> ShownCall:
    shown = ShownCall(call.name, number, unanswered, [], [])
    if isinstance(call.arguments, str) or len(call.arguments) > ARGUMENTS_SHOWN:
        if call.arguments:
            shown.long.append(("", _output(call.arguments_text, room)))
        return shown
    for name, value in call.arguments.items():
        written = msgspec.json.encode(value).decode()
        if len(written) <= INLINE_ARGUMENT and "\\" not in written:
            shown.inline.append((name, written))
        else:
            shown.long.append((name, _output(value if isinstance(value, str) else written, room)))
    return shown
