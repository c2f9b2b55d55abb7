"""Finds where a record keeps its conversation. What dialect that is in makes no difference."""

from collections.abc import Iterator
from typing import Any

from memory.files.json_values import Json, as_list, at, first, mapping, unpacked
from memory.formats.messages.conversation import is_conversation, is_entry, read_entry
from memory.formats.messages.dialects import translated
from memory.formats.messages.dialects.envelopes import is_pair
from memory.formats.messages.dialects.marks import WHOLE
from memory.formats.messages.message import ROLES, is_message, role_name
from memory.formats.messages.templates import is_templated, templated_entries

LISTS = (
    *("messages", "conversations", "conversation", "input", "trajectory", "traj", "history"),
    *("contents", "chat", "items", "prompt"),
)
REPLIES = ("response", "output", "completion", "choices", "candidates")
SYSTEM = ("system", "system_prompt", "instructions", "systemInstruction", "system_instruction")
NOT_THE_RUN = ("config", "settings", "examples", "demos", "demonstrations", "few_shot", "tasks")
DEEPEST = 4


def list_name(record: Json) -> str | None:
    """The field that holds the messages, if it has one of the usual names."""
    if is_message(record):
        return None
    named = [name for name in LISTS if name in record and is_conversation(unpacked(record[name]))]
    if named[1:]:
        # A prompt is often kept beside the conversation that it opened.
        return next((n for n in named if "assistant" in _roles(unpacked(record[n]))), named[0])
    if named:
        return named[0]
    if is_conversation(record.get("output")) and "object" in record:
        return "input"
    is_prompt = isinstance(record.get("prompt"), str) and is_conversation(record.get("completion"))
    return "prompt" if is_prompt else None


def entries_of(record: Json, name: str) -> list[Any]:
    given = unpacked(record.get(name))
    history = joined_parts([given]) if isinstance(given, str) else as_list(given)
    return history + _reply(record, history)


def _reply(record: Json, history: list[Any]) -> list[Any]:
    """The last turn, which request logs keep apart from the history."""
    for name in filter(record.get, REPLIES):
        value = unpacked(record[name])
        if name in ("choices", "candidates"):
            value = {name: value, "usage": record.get("usage")}
        found = reply_entries(value)
        if is_conversation(found):
            return [] if history[-len(found) :] == found else _beyond(history, found)
    is_awaited = _roles(history[-1:]) & {"user", "tool"}
    said = first(record, *REPLIES)
    return [{"role": "assistant", "content": said}] if is_awaited and isinstance(said, str) else []


def reply_entries(value: Any) -> list[Any]:
    """The messages of a model's response, or of whatever stands in for one."""
    response = mapping(value)
    reply = at(response, "choices", 0, "message") or (value if is_message(value) else None)
    if isinstance(reply, dict):
        return [{"role": "assistant", "usage": response.get("usage"), **reply}]
    listed = as_list(first(response, "output", "messages")) or as_list(value)
    return listed or ([value] if is_entry(value) else [])


def joined_parts(parts: list[Any]) -> list[Any]:
    """One list from a prompt and what followed it. Each part is a list, a message or a string."""
    parts = [unpacked(part) for part in parts if part]
    if parts and is_templated(parts[0]) and all(isinstance(part, str) for part in parts):
        return templated_entries("".join(parts))
    entries: list[Any] = []
    for part in parts:
        if isinstance(part, str):
            said = {"role": "assistant" if entries else "user", "content": part, WHOLE: True}
            entries += [] if entries and _same(entries[-1], said) else [said]
        else:
            listed = [part] if is_pair(part) else reply_entries(part) or [part]
            entries += _beyond(entries, listed)
    return entries


def _beyond(history: list[Any], later: list[Any]) -> list[Any]:
    """An output often repeats the input, perhaps in another dialect."""
    repeats = len(later) >= len(history) and all(map(_same, history, later))
    return later[len(history) :] if repeats else later


def _same(one: Any, other: Any) -> bool:
    def gist(entry: Any) -> list[tuple[str, str]]:
        return [(message.role, message.text) for message in read_entry(entry)]

    return one == other or (is_entry(one) and is_entry(other) and gist(one) == gist(other))


def _roles(entries: list[Any]) -> set[str]:
    names = (role_name(entry).lower() for raw in entries for entry in translated(raw))
    return {ROLES.get(name, "") for name in names}


def sole_conversation(record: Json) -> tuple[str, ...] | None:
    """The way to the only conversation in a record, under whatever names."""
    found = list(_conversations(record, ()))
    return found[0] if len(found) == 1 else None


def _conversations(record: Json, way: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        if key in NOT_THE_RUN:
            continue
        value = templated_entries(value) if is_templated(value) else unpacked(value)
        if isinstance(value, dict) and len(way) < DEEPEST:
            yield from _conversations(value, (*way, key))
        elif is_conversation(value) and {"user", "assistant"} <= _roles(value):
            yield (*way, key)
