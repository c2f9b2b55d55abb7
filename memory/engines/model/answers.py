"""The text form of each answer, written and read.

Everything is plain text with tags, bank operations included, as many chat templates drop or mangle
tool calls. Readers forgive chatter around the tags, and raise `ModelError` for anything unclear.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

from memory.events import BankOperation, Caveat, Forgetting
from memory.llm.faults import ModelError
from memory.state.requests import (
    BankAnswer,
    EngineAnswer,
    InterventionAnswer,
    RecallAnswer,
    TextAnswer,
)
from memory.transcript import ToolCall

SILENCE = "<no_intervention/>"
NO_CHANGE = "<no_change/>"
REMINDER = "context_for_action"
ACTIONS: dict[str, Any] = {
    "status": "update_status",
    "knowledge": "save_knowledge",
    "procedural": "save_procedural",
    "delete": "delete",
}
TAGS = {action: tag for tag, action in ACTIONS.items()}
CAVEAT_KINDS: tuple[Any, ...] = ("thin", "conflict", "not_covered")

_ATTRIBUTE = re.compile(r"""(\w{1,20})\s*=\s*(?:"([^"]*)"|'([^']*)'|(\w+))""")
_WRAPPER = re.compile(r"<(page|draft|summary|cue|answer)>(.*?)(?:</\1>)?", re.DOTALL | re.I)


def write_reply(answer: EngineAnswer) -> str:
    match answer:
        case RecallAnswer():
            return write_recall(answer.text, answer.caveats)
        case BankAnswer():
            return write_bank(answer.operations)
        case InterventionAnswer():
            return write_intervention(answer.text, answer.forgetting, answer.entries)
    assert isinstance(answer, TextAnswer)
    return write_cue(answer.text)


def write_cue(text: str) -> str:
    """Cues and summaries have no markup."""
    return text.strip()


def read_cue(reply: str) -> TextAnswer:
    if not (text := _unwrapped(reply)):
        raise ModelError("malformed", "The reply holds no text.")
    return TextAnswer(text)


def write_recall(text: str, caveats: Iterable[Caveat] = ()) -> str:
    lines = (_element("caveat", caveat.text, kind=caveat.kind) for caveat in caveats)
    return "\n".join((text.strip(), *lines)).strip()


def read_recall(reply: str) -> RecallAnswer:
    caveats, text = [], reply
    for whole, _, attributes, body in _elements(reply, ["caveat"]):
        text = text.replace(whole, "", 1)
        kind: Any = attributes.get("kind", "").lower()
        if body:
            caveats.append(Caveat(kind if kind in CAVEAT_KINDS else CAVEAT_KINDS[0], body))
    if not (text := _unwrapped(text)) and not caveats:
        raise ModelError("malformed", "The reply holds no text.")
    return RecallAnswer(text, tuple(caveats))


def write_bank(operations: Iterable[BankOperation]) -> str:
    """Operations that changed nothing are left out, so that no model learns them."""
    lines = (
        _element("delete", operation.entry_id)
        if operation.action == "delete"
        else _element(
            TAGS[operation.action], operation.content, turns=" ".join(map(str, operation.cites))
        )
        for operation in operations
        if not operation.error
    )
    return "\n".join(lines) or NO_CHANGE


def read_bank(reply: str, tool_calls: Sequence[ToolCall] = ()) -> BankAnswer:
    operations = [
        _operation(ACTIONS[tag], body, attributes.get("turns", ""))
        for _, tag, attributes, body in _elements(reply, ACTIONS)
    ]
    operations += map(_called_operation, tool_calls)
    if not operations and not _has_empty(reply, "no_change"):
        raise ModelError("malformed", f"The reply holds no bank operation, nor {NO_CHANGE}.")
    return BankAnswer(tuple(operations))


def _operation(action: Any, body: str, turns: str) -> BankOperation:
    if action == "delete":
        return BankOperation(action, entry_id=body)
    return BankOperation(action, body, cites=tuple(map(int, re.findall(r"\d{1,9}", turns))))


def _called_operation(call: ToolCall) -> BankOperation:
    action = call.name.removeprefix("memory_")
    field = "memory_id" if action == "delete" else "content"
    body = call.arguments.get(field) if isinstance(call.arguments, dict) else None
    if action not in TAGS or not isinstance(body, str):
        said = f"{call.name}({call.arguments_text})"[:200]
        raise ModelError("malformed", f"The call {said} is not a bank operation.")
    return _operation(action, body.strip(), "")


def write_intervention(
    text: str | None, forgetting: str | None = None, entries: Iterable[str] = ()
) -> str:
    if text is None:
        return SILENCE
    return _element(REMINDER, text, kind=forgetting or "", entries=" ".join(entries))


def read_intervention(reply: str) -> InterventionAnswer:
    reminders = list(_elements(reply, [REMINDER]))
    outside = reply.replace(reminders[0][0], "") if reminders else reply
    decisions = len(reminders) + _has_empty(outside, "no_intervention")
    if decisions != 1:
        cause = "more than one decision" if decisions else f"neither a reminder nor {SILENCE}"
        raise ModelError("malformed", f"The reply holds {cause}.")
    if not reminders:
        return InterventionAnswer()
    [(_, _, attributes, text)] = reminders
    if not text:
        raise ModelError("malformed", "The reminder is empty.")
    kind: Any = attributes.get("kind", "").lower()
    entries = tuple(re.findall(r"\w+", attributes.get("entries", "")))
    return InterventionAnswer(text, kind if kind in get_args(Forgetting) else None, entries)


def _element(tag: str, body: str, **attributes: str) -> str:
    written = "".join(f' {name}="{value}"' for name, value in attributes.items() if value)
    body = re.sub(rf"<(?=\\*/{tag}\s*>)", r"<\\", body.strip(), flags=re.IGNORECASE)
    return f"<{tag}{written}>{body}</{tag}>"


def _elements(reply: str, tags: Iterable[str]) -> Iterator[tuple[str, str, dict[str, str], str]]:
    """Each element's whole text, tag, attributes and body."""
    opening = re.compile(rf"<({'|'.join(tags)})(\s[^<>]*)?>", re.IGNORECASE)
    position = 0
    while start := opening.search(reply, position):
        tag = start[1].lower()
        end = re.compile(rf"</{tag}\s*>", re.IGNORECASE).search(reply, start.end())
        if not end:
            raise ModelError("malformed", f"The reply never closes its <{tag}>.")
        found = _ATTRIBUTE.findall(start[2] or "")
        attributes = {name.lower(): "".join(values) for name, *values in found}
        body = reply[start.end() : end.start()].strip()
        body = re.sub(rf"<\\(?=\\*/{tag}\s*>)", "<", body, flags=re.IGNORECASE)
        position = end.end()
        yield reply[start.start() : position], tag, attributes, body


def _unwrapped(text: str) -> str:
    """Models copy the prompt's habit, and put tags around a whole answer."""
    wrapped = _WRAPPER.fullmatch(text.strip())
    return (wrapped[2] if wrapped else text).strip()


def _has_empty(reply: str, tag: str) -> bool:
    return bool(re.search(rf"<{tag}\s*/?>", reply, re.IGNORECASE))
