"""Lists of messages: OpenAI chat and Responses, Anthropic Messages, ShareGPT and ReAct text."""

from collections.abc import Iterator
from typing import Any

from memory.errors import Refused
from memory.files.json_values import (
    Json,
    as_list,
    at,
    first,
    mapping,
    objects,
    text,
    unpacked,
    usage_of,
)
from memory.formats.messages.actions import with_text_actions
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import (
    is_conversation,
    is_item,
    read_conversation,
    system_prompt,
    tool_schemas,
)
from memory.formats.messages.message import ROLES, is_message, role_name
from memory.formats.messages.run_fields import run_fields
from memory.formats.readers import mini_swe_agent, who_and_when
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript

LISTS = (
    *("messages", "conversations", "conversation", "input", "trajectory", "traj", "history"),
    *("contents", "chat", "items", "prompt"),
)
REPLIES = ("response", "output", "completion", "choices")
AROUND = ("system", "system_prompt", "instructions", "tools", "functions", "usage", "kwargs")
ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")


def recognises(record: Json) -> bool:
    return _list_name(record) is not None or ("messages" in record and "type" not in record)


def _list_name(record: Json) -> str | None:
    if is_message(record):
        return None
    named = (name for name in LISTS if is_conversation(unpacked(record.get(name))))
    return next(
        named, "input" if is_conversation(record.get("output")) and "object" in record else None
    )


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    name = _list_name(record)
    if name is None:
        raise Refused("`messages` is not a list of messages, each with a role and content.")
    given = unpacked(record.get(name))
    entries = [{"role": "user", "content": given}] if isinstance(given, str) else as_list(given)
    entries = entries + _reply(record, entries)
    messages = read_conversation(enumerate(entries))
    if not any(message.role == "system" for message in messages[:1]):
        messages = (
            system_prompt(first(record, "system", "system_prompt", "instructions")) + messages
        )
    fields = run_fields(record, without=(name, *REPLIES, *AROUND))
    fields["model"] = fields["model"] or text(at(record, "response", "model"))
    fields["tools"] = tool_schemas(unpacked(first(record, "tools", "functions")))
    fields["usage"] = usage_of(record.get("usage"))
    yield _finish(messages, entries, fields)


def _reply(record: Json, history: list[Any]) -> list[Any]:
    """The last turn, which request logs keep apart from the history."""
    for name in REPLIES:
        value = unpacked(record.get(name))
        response = record if name == "choices" else mapping(value)
        reply = at(response, "choices", 0, "message") or (value if is_message(value) else None)
        if isinstance(reply, dict):
            found = [{"role": "assistant", "usage": response.get("usage"), **reply}]
        else:
            found = as_list(response.get("output", value))
        if is_conversation(found):
            return [] if history[-len(found) :] == found else found
    is_awaited = ROLES.get(role_name(at(history, -1)).lower()) in ("user", "tool")
    said = first(record, *REPLIES)
    return [{"role": "assistant", "content": said}] if is_awaited and isinstance(said, str) else []


def recognises_row(row: Json) -> bool:
    return is_message(row) or is_item(row)


def read_rows(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    if who_and_when.is_magentic(list(rows.values())):
        yield who_and_when.read_magentic(rows, place)
        return
    messages = read_conversation(rows.items())
    if mini_swe_agent.is_its_conversation(messages):
        yield mini_swe_agent.read_messages(rows, {}, place)
    else:
        yield _finish(messages, list(rows.values()), {})


def _finish(messages: list[Message], entries: list[Any], fields: dict[str, Any]) -> Transcript:
    if mini_swe_agent.is_its_conversation(messages):
        return RunBuilder(mini_swe_agent.with_commands(messages)).finish("mini-swe-agent", **fields)
    acted = with_text_actions(messages)
    blocks = (block for entry in entries for block in objects(at(entry, "content")))
    if any(map(is_item, entries)):
        name = "openai-responses"
    elif any(block.get("type") in ANTHROPIC_BLOCKS for block in blocks):
        name = "anthropic"
    elif acted != messages and not any(message.tool_calls for message in messages):
        name = "react"
    else:
        name = "sharegpt" if any("from" in entry for entry in entries) else "openai-chat"
    return RunBuilder(acted).finish(name, **fields)
