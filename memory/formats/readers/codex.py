"""Codex CLI rollouts."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from memory.files.json_values import (
    Json,
    at,
    count,
    first,
    mapping,
    moment,
    objects,
    present,
    text,
    unpacked,
    usage_of,
)
from memory.formats.messages.builder import Keeps, RunBuilder, is_system
from memory.formats.messages.content import content_text
from memory.formats.messages.conversation import is_item, read_entry, system_prompt
from memory.formats.messages.message import is_message
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript

HARNESS_TEXT = re.compile(r"<[a-z]+_[a-z_]+>|# AGENTS\.md instructions")
TIMED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
"""A UUID of version 7."""


def recognises(row: Json) -> bool:
    return isinstance(row.get("type"), str) and isinstance(row.get("payload"), dict)


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    def earliest(kind: str) -> Json:
        return next((row["payload"] for row in rows.values() if row["type"] == kind), {})

    session = earliest("session_meta")
    if not session and not earliest("response_item"):
        return
    draft = RunBuilder(system_prompt(at(session, "base_instructions", "text")))
    failed_calls: set[str] = set()
    for step, row in rows.items():
        payload = row["payload"]
        if row["type"] == "response_item":
            for message in _messages(payload, failed_calls):
                time = moment(row.get("timestamp"))
                draft.add_item(replace(message, timestamp=time, source_step=step))
        elif row["type"] == "compacted":
            draft.compact(text(payload.get("message")), keeps=_carried_over(payload))
        elif payload.get("type") == "thread_rolled_back":
            _roll_back(draft, count(payload.get("num_turns")) or 0)
        elif usage := usage_of(at(payload, "info", "last_token_usage")):
            if draft.turn:
                draft.continue_reply(Message("assistant", usage=usage))
        elif child := payload.get("new_thread_id"):
            place.folder.callers[text(child)] = text(payload.get("call_id"))
        elif payload.get("exit_code") or payload.get("success") is False:
            failed_calls.add(text(payload.get("call_id")))
    source_id = text(session.get("id"))
    yield draft.finish(
        "codex",
        source_id=source_id,
        parent_source_id=text(
            at(session, "source", "subagent", "thread_spawn", "parent_thread_id")
        ),
        parent_call_id=place.folder.callers.get(source_id, ""),
        agent="Codex",
        model=text(earliest("turn_context").get("model")),
        started_at=moment(session.get("timestamp")),
        usage=draft.usage_without(_inherited(session, rows)),
        metadata=present(
            version=session.get("cli_version"),
            nickname=session.get("agent_nickname"),
            forked_from=session.get("forked_from_id"),
        ),
    )


def _inherited(session: Json, rows: dict[int, Json]) -> set[int]:
    """A fork's copied rows get new times. Ids open with their own time, and so tell them apart."""
    forked = text(session.get("id"))
    if not (session.get("forked_from_id") and TIMED_ID.match(forked)):
        return set()
    steps, is_copy = set(), False
    for step, row in rows.items():
        if TIMED_ID.match(turn := text(row["payload"].get("turn_id"))):
            is_copy = turn[:13] < forked[:13]
        if is_copy:
            steps.add(step)
    return steps


def _carried_over(compacted: Json) -> Keeps:
    """The history that replaced the old one. Before that was logged, it held the user's words."""
    if "replacement_history" not in compacted:
        return lambda message: message.role in ("system", "user")
    items = objects(compacted["replacement_history"])
    listed = {(m.role, m.text) for item in items for m in _messages(item, set())}
    return lambda message: is_system(message) or (message.role, message.text) in listed


def _roll_back(draft: RunBuilder, requests: int) -> None:
    """Codex counts a turn from one request of the user's to the next."""
    start = len(draft.messages)
    for position in reversed(range(start)):
        if requests <= 0:
            break
        message = draft.messages[position]
        if message.role == "user" and not (message.from_harness or message.unseen):
            start, requests = position, requests - 1
    draft.rewind(start, undoes_compactions=False)


def _messages(item: Json, failed_calls: set[str]) -> Iterator[Message]:
    if item.get("type") == "agent_message":
        speaker = text(item.get("author"))
        yield Message("user", content_text(item.get("content")), speaker=speaker, from_harness=True)
    elif is_message(item) or is_item(item):
        wrapped = mapping(unpacked(item.get("output")))
        if "output" in wrapped and "metadata" in wrapped:
            item = {**item, "output": wrapped["output"]}
        for message in read_entry(item):
            if message.role == "tool" and (
                first(wrapped.get("metadata"), "exit_code") or message.call_id in failed_calls
            ):
                message = replace(message, is_error=True)
            elif message.role == "user" and HARNESS_TEXT.match(message.content):
                message = replace(message, from_harness=True)
            yield message
