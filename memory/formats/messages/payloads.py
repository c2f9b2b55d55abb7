"""The messages in a model call's input and output, in whatever shape a framework logged them."""

from typing import Any

from memory.files.json_values import Json, as_list, at, first, mapping, objects, text, unpacked
from memory.formats.messages.conversation import is_entry, read_conversation, system_prompt
from memory.formats.messages.message import is_message, role_name
from memory.transcript import Message


def _decoded(value: Any) -> Any:
    """Langfuse exports hold JSON inside a JSON string."""
    if isinstance(value, str) and value.startswith(('"{', '"[')):
        value = at(unpacked(f"[{value}]"), 0) or value
    return unpacked(value)


def _entries(values: list[Any]) -> list[Json]:
    flat = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [e for e in objects(list(flat)) if (role_name(e) or is_entry(e)) and not _is_schema(e)]


def _is_schema(entry: Json) -> bool:
    """LangChain lists the tools on offer as if they were results."""
    return (
        entry.get("role") == "tool"
        and "tool_call_id" not in entry
        and bool(at(entry, "content", "function"))
    )


def input_messages(value: Any) -> list[Message]:
    value = _decoded(value)
    history = _decoded(first(value, "messages", "contents", "input", "prompt"))
    if isinstance(value, str) or isinstance(history, str):
        entries = [{"role": "user", "content": history or value}] if value else []
    else:
        entries = _entries(as_list(history) or as_list(value) or [value])
    system = first(
        value, "system", "instructions", "systemInstruction", "system_instruction"
    ) or first(at(value, "config"), "system_instruction", "systemInstruction")
    return system_prompt(system) + read_conversation(enumerate(entries))


def output_messages(value: Any, first_step: int = 0) -> list[Message]:
    value = _decoded(value)
    inner = at(value, "choices", 0, "message") or at(value, "candidates", 0, "content")
    if inner is None and not is_message(value):
        inner = first(value, "output", "message", "messages", "content", "completion", "text")
    inner = inner or _generated(value)
    found = value if inner is None else inner
    entries = _entries(as_list(found) or [found])
    if not entries and found:
        calls = first(value, "tool_calls", "toolCalls")
        blocks = objects(found) and all("type" in block for block in objects(found))
        content = found if blocks else None if calls and inner is None else text(found)
        entries = [{"role": "assistant", "content": content, "tool_calls": calls}]
    return read_conversation(enumerate(entries, first_step))


def _generated(value: Any) -> Any:
    """LangChain's result holds a list of choices for each prompt."""
    generations = at(value, "generations", 0)
    return at(generations, 0, "message") or at(generations, "message")


def offered_tools(value: Any) -> list[Any]:
    value = _decoded(value)
    listed_as_messages = [entry["content"] for entry in objects(value) if _is_schema(entry)]
    return as_list(mapping(value).get("tools")) or listed_as_messages
