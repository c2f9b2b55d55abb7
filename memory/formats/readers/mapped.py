"""Logs that a mapping describes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memory.errors import Refused
from memory.files.json_values import Json, as_list, at, identifier, mapping, text, unpacked
from memory.formats.mappings import Mapping
from memory.formats.messages.conversation import is_entry
from memory.formats.messages.dialects.envelopes import is_pair
from memory.formats.messages.dialects.marks import OPEN, WHOLE
from memory.formats.messages.message import ROLES, read_call, role_name
from memory.formats.messages.wrappers import entries_of, joined_parts, list_name
from memory.formats.readers import chat
from memory.formats.readers.log_file import LogFile
from memory.transcript import Transcript

RUN_FIELDS = {
    **{name: name for name in ("system", "tools", "task_id", "attempt", "benchmark", "agent")},
    **{name: name for name in ("model", "outcome", "reward", "scores", "answer")},
    "source_id": "run_id",
}
"""By the mapping's name for each, the name under which it is read beside a list of messages."""
MESSAGE_FIELDS = {
    "content": "content",
    "reasoning": "reasoning_content",
    "speaker": "name",
    "time": "timestamp",
    "result_id": "tool_call_id",
    "is_error": "is_error",
}
CALL_FIELDS = {"call_name": "name", "call_arguments": "arguments", "call_id": "call_id"}
NAME = re.compile(r"\w+")


def recognises(given: Mapping, record: Json) -> bool:
    if not given.messages and list_name(record) is None:
        return False
    if given.when:
        return _is_true(given.find("when", record))
    return any(_is_for(given, _messages(given, run)) for run in _runs(given, record)[:20])


def _is_for(given: Mapping, entries: list[Any]) -> bool:
    """One that only describes messages leaves alone those that it has nothing to say about."""
    if given.messages or given.ignore:
        return bool(entries)
    return any(
        role_name(raw) in given.roles or given.find("role", raw) or given.find("content", raw)
        for raw in entries
    )


def read(given: Mapping, record: Json, place: LogFile) -> Iterator[Transcript | Refused]:
    for number, run in enumerate(_runs(given, record), 1):
        try:
            yield _read_run(given, _messages(given, run), run)
        except Refused as error:
            yield Refused(f"run {number}: {error}") if given.runs else error


def recognises_row(given: Mapping, row: Json) -> bool:
    if given.messages:
        return False
    if given.when:
        return _is_true(given.find("when", row))
    return bool(given.find("role", row)) if given.role else bool(role_name(row)) or is_entry(row)


def read_rows(given: Mapping, rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    if not given.when and not _is_for(given, list(rows.values())):
        yield from chat.read_rows(rows, place)
        return
    runs: dict[str, list[Json]] = defaultdict(list)
    for row in rows.values():
        runs[identifier(given.find("source_id", row))].append(row)
    for own in runs.values():
        found = (_found(given, RUN_FIELDS, row) for row in own)
        around = {key: value for one in found for key, value in one.items() if value is not None}
        yield chat.read_entries(_entries(given, own), around, given.name)


def _is_true(value: Any) -> bool:
    return bool(value) or (value == 0 and value is not False)


def _runs(given: Mapping, record: Json) -> list[Any]:
    if not given.runs:
        return [record]
    found = unpacked(given.find("runs", record))
    return list(found.values()) if isinstance(found, dict) else as_list(found)


def _messages(given: Mapping, run: Any) -> list[Any]:
    if not given.messages:
        return entries_of(run, list_name(mapping(run)) or "messages") if mapping(run) else []
    # A table's cells, and many logs' fields, hold JSON as text.
    found = unpacked(given.find("messages", run))
    if not found and isinstance(run, dict):
        found = given.find("messages", {key: unpacked(value) for key, value in run.items()})
    if not isinstance(found, list):
        return joined_parts([found])
    is_flat = all(isinstance(part, dict) or is_pair(part) for part in found)
    return found if is_flat else joined_parts(found)


def _read_run(given: Mapping, listed: list[Any], run: Any) -> Transcript:
    if not listed:
        fields = ", ".join(list(mapping(run))[:12])[:300]
        raise Refused(f"the mapping's `messages` finds nothing here. The fields are: {fields}.")
    used = set(NAME.findall(given.messages)) or {list_name(run)}
    around = {key: value for key, value in mapping(run).items() if key not in used}
    around |= _found(given, RUN_FIELDS, run)
    return chat.read_entries(_entries(given, listed), around, given.name)


def _found(given: Mapping, fields: dict[str, str], value: Any) -> Json:
    return {
        name: given.find(field, value) for field, name in fields.items() if getattr(given, field)
    }


def _entries(given: Mapping, listed: list[Any]) -> list[Any]:
    if not any(getattr(given, field) for field in ("role", "roles", "calls", *MESSAGE_FIELDS)):
        return listed
    return [_entry(given, raw, number) for number, raw in enumerate(listed, 1)]


def _role(given: Mapping, raw: Any) -> str:
    return text(given.find("role", raw) or "").strip() or role_name(raw)


def _entry(given: Mapping, raw: Any, number: int) -> Any:
    """The message in the common shape. `a && b` gives false where `a` is, which means nothing."""
    if isinstance(raw, dict) and WHOLE in raw:
        return raw
    name = _role(given, raw)
    if not name:
        if is_entry(raw):
            return raw
        fields = ", ".join(list(mapping(raw))[:12])[:300]
        raise Refused(f"the mapping finds no `role` in message {number}, which has: {fields}.")
    found = {k: v for k, v in _found(given, MESSAGE_FIELDS, raw).items() if v or k == "is_error"}
    role = given.roles.get(name, name)
    # A message that has a role of its own is in a dialect, whose other fields still count.
    own = raw if role_name(raw) or not given.content else {}
    entry = {"content": None, **mapping(own), **found, "role": role}
    if given.calls:
        entry.pop("tool_calls", None)
    if role == "assistant" and name.lower() not in ROLES and len(_agents(given)) > 1:
        entry.setdefault("name", name)
    blocks = _calls_and_results(given, raw, found.get("is_error"))
    if blocks:
        said = entry["content"]
        entry["content"] = (as_list(said) or [text(said)]) + blocks
    return entry | {OPEN: bool(found.get("reasoning_content") and not entry["content"])}


def _agents(given: Mapping) -> list[str]:
    return [name for name, role in given.roles.items() if role == "assistant"]


def _calls_and_results(given: Mapping, raw: Any, failed: Any) -> list[Json]:
    made = unpacked(given.find("calls", raw))
    blocks: list[Json] = []
    results = []
    for one in (as_list(made) or [made]) if made else ():
        written = mapping(unpacked(one)) or {"name": "act", "arguments": one}
        named = _found(given, CALL_FIELDS, unpacked(one))
        call = read_call(written)
        own = {"name": call.name, "arguments": call.arguments, "call_id": call.id}
        blocks.append({"type": "tool_use", **own, **{k: v for k, v in named.items() if v}})
        results.append((at(blocks[-1], "call_id"), given.find("call_result", one)))
    results.append(("", given.find("result", raw)))
    return blocks + [
        {"type": "tool_result", "call_id": call_id, "content": result, "is_error": failed}
        for call_id, result in results
        if result is not None and result is not False
    ]
