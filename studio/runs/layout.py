"""How a message is laid out for reading. Templates reach this through the `readable` tag."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from memory.grades.grade import Reason
from memory.transcript import Message, ToolCall, Turn
from studio.runs.arguments import EDIT_PAIRS, command_of, file_of
from studio.runs.rendering.blocks import ASIDE, PROSE, Renderer, Shown
from studio.runs.rendering.code import language_of
from studio.runs.rendering.spans import Pattern, StyledText

INLINE_ARGUMENT = 100
STACKED_FROM = 120
ARGUMENTS_SHOWN = 20
CALLS_SHOWN = 12
UNSEEN = {
    "rewound": "Taken back: later turns did not see this",
    "private": "Private to the simulated user: the agent never saw this",
}


class ShownCall(NamedTuple):
    name: str
    number: int | None
    """Its place among parallel calls, which heads its result too."""
    unanswered: bool
    inline: list[tuple[str, str]]
    long: list[tuple[str, Shown]]
    reasons: list[Reason]
    """What the grader has against it."""

    @property
    def is_stacked(self) -> bool:
        """Whether each argument gets a line of its own."""
        return len(self.inline) > 3 and sum(len(value) for _, value in self.inline) > STACKED_FROM

    @property
    def wrong_arguments(self) -> set[str | int]:
        differences = (one for reason in self.reasons for one in reason.differences)
        return {difference.path[0] for difference in differences if difference.path}


class Readable(NamedTuple):
    who: str
    answers: str
    """For a result, the call that it belongs to, unless that is plain."""
    unseen: str
    reasoning: Shown | None
    content: Shown | None
    calls: list[ShownCall]
    hidden_calls: int


def readable(
    message: Message,
    turn: Turn | None,
    opened: Any,
    raw: Any = False,
    pattern: Pattern = None,
    reasons: Sequence[Reason] = (),
) -> Readable:
    """A template gives "" for any option that its context lacks."""
    reasons = reasons if message.role == "assistant" else ()
    renderer = Renderer(bool(opened), bool(raw), pattern or None, message.is_error)
    calls = message.tool_calls if opened else message.tool_calls[:CALLS_SHOWN]
    numbered = len(message.tool_calls) > 1
    return Readable(
        _who(message),
        _call_answered(message, turn) if turn and message.role == "tool" else "",
        UNSEEN.get(message.unseen, ""),
        renderer.prose(message.reasoning, ASIDE) if message.reasoning else None,
        _content(message, turn, renderer) if message.content else None,
        [
            _call(
                call, number if numbered else None, _is_unanswered(call, turn), renderer
            )._replace(reasons=[reason for reason in reasons if reason.call == number - 1])
            for number, call in enumerate(calls, 1)
        ],
        len(message.tool_calls) - len(calls),
    )


def _who(message: Message) -> str:
    if message.role == "tool":
        return "error" if message.is_error else "result"
    return "harness" if message.from_harness else message.role.replace("assistant", "agent")


def _content(message: Message, turn: Turn | None, renderer: Renderer) -> Shown:
    if message.role == "tool":
        calls = (call for call in (turn.tool_calls if turn else ()) if call.id == message.call_id)
        return renderer.output(message.content, language=language_of(next(map(file_of, calls), "")))
    is_aside = message.role == "system" or message.from_harness
    return renderer.prose(message.content, ASIDE if is_aside else PROSE)


def _call_answered(result: Message, turn: Turn) -> str:
    for number, call in enumerate(turn.tool_calls, 1):
        if call.id == result.call_id:
            return f"{number}. {call.name}" if len(turn.tool_calls) > 1 else ""
    return result.tool_name or ("answers no call in the log" if turn.tool_calls else "")


def _is_unanswered(call: ToolCall, turn: Turn | None) -> bool:
    return bool(turn and all(message.call_id != call.id for message in turn.messages))


def _call(call: ToolCall, number: int | None, unanswered: bool, renderer: Renderer) -> ShownCall:
    shown = ShownCall(call.name, number, unanswered, [], [], [])
    if isinstance(call.arguments, str) or len(call.arguments) > ARGUMENTS_SHOWN:
        if call.arguments:
            shown.long.append(("", renderer.output(call.arguments_text, len(call.name) + 1)))
        return shown
    values = dict(call.arguments)
    starts = dict(_starts(values, len(call.name) + 1))
    if not renderer.raw:
        shown.long.extend(_take_edits(values, starts, renderer))
    command = command_of(call)
    for name, value in values.items():
        written = _json(value)
        if len(written) <= INLINE_ARGUMENT and "\\" not in written:
            shown.inline.append((name, written))
        elif not isinstance(value, str):
            shown.long.append((name, renderer.output(written, starts[name])))
        else:
            language = "bash" if value == command else language_of(file_of(call))
            language = "python" if name == "code" and not language else language
            shown.long.append((name, renderer.source(value, starts[name] + 1, language)))
    return shown


def _take_edits(
    values: dict[str, Any], starts: dict[str, int], renderer: Renderer
) -> Iterator[tuple[str, Shown]]:
    """Diffs for the arguments that replace one text with another. Those leave `values`."""
    if pair := _edit_pair(values):
        old, new = (StyledText(values.pop(name), starts[name] + 1) for name in pair)
        yield " → ".join(pair), renderer.edit(old, new)
    edits = values.get("edits")
    if not isinstance(edits, list) or not 0 < len(edits) <= CALLS_SHOWN:
        return
    # An edit with further options is left as data, so that none of them is hidden.
    if all(_edit_pair(edit) and len(edit) == 2 for edit in edits):
        at = starts["edits"] + 1
        for edit in values.pop("edits"):
            yield from _take_edits(dict(edit), dict(_starts(edit, at)), renderer)
            at += len(_json(edit)) + 1


def _edit_pair(values: Any) -> tuple[str, str] | None:
    for pair in EDIT_PAIRS if isinstance(values, dict) else ():
        old, new = map(values.get, pair)
        if isinstance(old, str) and isinstance(new, str) and old != new:
            return pair
    return None


def _starts(values: dict[str, Any], at: int) -> Iterator[tuple[str, int]]:
    """Where each value starts, in an object that is written as JSON from `at`."""
    for name, value in values.items():
        at += len(_json(name)) + 2
        yield name, at
        at += len(_json(value))


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
