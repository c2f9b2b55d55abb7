"""What `codex exec --json` prints: items that start, change and complete."""

from collections.abc import Iterator

from msgspec.structs import replace

from memory.files.json_values import Json, at, first, joined, mapping, text, total_usage, usage_of
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.content import content_text
from memory.formats.messages.message import harness_error, read_call, tool_result
from memory.formats.readers.log_file import LogFile
from memory.formats.readers.sessions import NO_PROMPT, by_session, error_text
from memory.transcript import Message, ToolCall, Transcript

ITEM_EVENTS = ("item.started", "item.updated", "item.completed")
TURN_EVENTS = ("turn.started", "turn.completed", "turn.failed")
SPEECH = ("agent_message", "assistant_message")
TOOLS = {
    "command_execution": ("shell", ("command",)),
    "file_change": ("apply_patch", ("changes",)),
    "web_search": ("web_search", ("query", "action")),
    "todo_list": ("update_plan", ("items",)),
    "collab_tool_call": ("", ("prompt",)),
    "mcp_tool_call": ("", ()),
}
"""By the item's type: the tool's name, unless the item gives it, and its arguments."""


def recognises(row: Json) -> bool:
    kind = row.get("type")
    return kind in ("thread.started", *TURN_EVENTS) or (kind in ITEM_EVENTS and "item" in row)


def is_further_row(row: Json) -> bool:
    return recognises(row) or row.get("type") == "error"


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    for name, events in by_session(rows, lambda row: text(row.get("thread_id"))).items():
        draft = _read_events(events)
        if draft.messages:
            usage = total_usage(usage_of(event.get("usage")) for event in events.values())
            yield draft.finish(
                "codex-exec", source_id=name, agent="Codex", usage=usage, repairs=(NO_PROMPT,)
            )


def _read_events(events: dict[int, Json]) -> RunBuilder:
    draft, is_new_turn = RunBuilder(), False
    running: dict[str, ToolCall] = {}
    for step, event in events.items():
        item = mapping(event.get("item"))
        if item:
            found = _of_item(item, event["type"] == "item.completed", running)
        else:
            error = error_text(first(event, "error", "message"))
            # A failed turn repeats the error that ended it.
            is_new = error and not any(last.content == error for last in draft.messages[-1:])
            found = [harness_error(error)] if is_new else []
            is_new_turn |= event["type"] == "turn.started"
        for message in found:
            (draft.add if is_new_turn else draft.add_item)(replace(message, source_step=step))
            is_new_turn = False
    return draft


def _of_item(item: Json, is_done: bool, running: dict[str, ToolCall]) -> list[Message]:
    kind, said = text(first(item, "type", "item_type")), text(item.get("text"))
    if kind not in TOOLS:
        if kind == "error":
            return [harness_error(text(item.get("message")))]
        if not (is_done and said) or kind not in ("reasoning", "plan", *SPEECH):
            return []
        return [Message("assistant", *(("", said) if kind == "reasoning" else (said, "")))]
    # A search is announced before its query is known.
    if kind == "web_search" and not is_done:
        return []
    call = _call(kind, item)
    found = [] if running.get(call.id) == call else [Message("assistant", tool_calls=(call,))]
    running[call.id] = call
    if is_done:
        del running[call.id]
    if kind == "todo_list":
        return [*found, tool_result("", call.id)] if found else []
    return [*found, _result(item, call)] if is_done else found


def _call(kind: str, item: Json) -> ToolCall:
    name, fields = TOOLS[kind]
    name = name or "__".join(filter(None, (text(item.get("server")), text(item.get("tool")))))
    arguments = {key: item[key] for key in fields if item.get(key)}
    return read_call(
        {"id": item.get("id"), "name": name, "arguments": item.get("arguments") or arguments}
    )


def _result(item: Json, call: ToolCall) -> Message:
    said = joined(
        text(item.get("aggregated_output")),
        content_text(first(item.get("result"), "content", "structured_content")),
        text(at(item, "error", "message")),
        text(item.get("agents_states") or None),
    )
    failed = item.get("status") in ("failed", "declined") or bool(item.get("exit_code"))
    return tool_result(said, call.id, error=failed)
