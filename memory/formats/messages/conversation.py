"""Reads a list of chat messages or of OpenAI Responses items, which may be mixed."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from memory.files.json_values import (
    Json,
    as_list,
    at,
    first,
    joined,
    mapping,
    objects,
    present,
    text,
    unpacked,
)
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.content import block_text, content_text
from memory.formats.messages.dialects import translated
from memory.formats.messages.dialects.marks import JOINS, OPEN, STANDING
from memory.formats.messages.message import (
    ARGUMENTS,
    is_message,
    read_call,
    read_message,
    read_plain,
    tool_result,
)
from memory.transcript import Message

OTHER_ITEMS = (
    *("item_reference", "compaction", "mcp_list_tools"),
    *("mcp_approval_request", "mcp_approval_response"),
)


def is_item(raw: Any) -> bool:
    """A Responses item other than a message."""
    if not isinstance(raw, dict) or "role" in raw:
        return False
    kind = text(raw.get("type"))
    if kind == "reasoning":
        return not raw.keys().isdisjoint(("summary", "content", "encrypted_content"))
    return kind in OTHER_ITEMS or kind.endswith(("_call", "_call_output", "_search_output"))


def is_entry(raw: Any) -> bool:
    """Whether it is a message or an item, in any dialect."""
    if is_message(raw) or is_item(raw):
        return True
    return any(is_message(entry) or is_item(entry) for entry in translated(raw))


def is_conversation(value: Any) -> bool:
    return any(map(is_entry, as_list(value)[:5]))


def read_entry(raw: Any, step: int | None = None) -> list[Message]:
    return [message for entry in translated(raw) for message in _read_translated(entry, step)]


def _read_translated(entry: Any, step: int | None) -> list[Message]:
    if not is_item(entry):
        return read_message(entry, step)
    return [replace(message, source_step=step) for message in _read_item(entry)]


def _read_item(item: Json) -> list[Message]:
    kind = item["type"]
    if kind == "reasoning":
        parts = objects(item.get("content")) or objects(item.get("summary"))
        return [Message("assistant", reasoning=joined(*(text(p.get("text")) for p in parts)))]
    if kind in OTHER_ITEMS:
        readable = {key: value for key, value in item.items() if key != "encrypted_content"}
        return [Message("user", text(readable), from_harness=True)]
    if kind.endswith("_output"):
        return [tool_result(first(item, "output", "tools"), first(item, "call_id", "id"))]
    # Built-in tools have a type of their own in place of a name, and may hold their own result.
    arguments = first(item, *ARGUMENTS, "action", "queries", "code", "operation")
    name = first(item, "name", "tool_name", "tool") or kind.removesuffix("_call")
    named = {**item, "name": name, "arguments": arguments}
    call = read_call(named)
    found = [Message("assistant", tool_calls=(call,))]
    if (output := first(item, "output", "results", "outputs", "error")) is not None:
        found.append(tool_result(output, call.id, error=bool(item.get("error"))))
    return found


def read_conversation(entries: Iterable[tuple[int | None, Any]]) -> list[Message]:
    """The messages of entries given with their steps. One reply's items become one message."""
    draft = RunBuilder()
    after_reply = left_open = False
    instructions = ""
    for step, raw in entries:
        if not left_open and (plain := read_plain(raw, step)):
            draft.add(plain)
            after_reply = plain.role == "assistant"
            continue
        for entry in translated(raw):
            messages = _read_translated(entry, step)
            if STANDING in entry:
                if instructions == messages[0].content:
                    continue
                instructions = messages[0].content
            from_agent, item = messages[0].role == "assistant", is_item(entry)
            if from_agent and after_reply and (left_open or item or entry.get(JOINS)):
                draft.continue_reply(*messages)
            else:
                draft.add(*messages)
            after_reply, left_open = from_agent, item or bool(entry.get(OPEN))
    return draft.messages


def system_prompt(value: Any) -> list[Message]:
    """The system prompt, for formats that keep it outside their list."""
    if parts := objects(at(value, "parts")):
        value = joined(*map(block_text, parts))
    return [Message("system", content_text(value))] if value else []


def tool_schemas(value: Any) -> tuple[Json, ...]:
    """Tool definitions from any provider, in OpenAI's shape."""
    schemas = []
    declared = ("functionDeclarations", "function_declarations")
    for tool in (
        one for entry in objects(value) for one in objects(first(entry, *declared)) or [entry]
    ):
        function = mapping(first(tool, "function", "toolSpec")) or tool
        parameters = unpacked(first(function, "parameters", "input_schema", "inputSchema"))
        parameters = at(function, "inputSchema", "json") or parameters
        if name := text(function.get("name")):
            described = present(description=function.get("description"), parameters=parameters)
            hints = present(
                annotations=mapping(function.get("annotations") or tool.get("annotations"))
            )
            schemas.append({"type": "function", "function": {"name": name, **described}, **hints})
    return tuple(schemas)
