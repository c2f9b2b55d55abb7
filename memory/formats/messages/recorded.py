"""Finds the memory that an agent really had: its memory-tool calls, and reminders it was given."""

import re
from collections.abc import Iterator, Sequence

from memory.events import AnyEvent, BankOperation, BankUpdate, Intervention, Recall
from memory.files.json_values import count, first, mapping, text, unpacked
from memory.transcript import Message, ToolCall, Turn

REMINDER = re.compile(r"<(memory_context|system-reminder)>(.*?)(</\1>|\Z)", re.DOTALL)

RECALL_TOOLS = {
    *("memory", "recall", "recall_memory", "memory_recall", "search_memory", "search_memories"),
    *("memory_search", "archival_memory_search", "conversation_search", "load_memory"),
}
SAVING_TOOLS = {
    *("memory_save_knowledge", "save_memory", "add_memory", "add_memories", "remember"),
    *("core_memory_append", "core_memory_replace", "archival_memory_insert", "memory_insert"),
    *("memory_replace", "manage_memory"),
}
BANK_TOOLS = {"memory_delete", "memory_update_status", "memory_save_procedural"}
MEMORY_TOOLS = RECALL_TOOLS | SAVING_TOOLS | BANK_TOOLS
CONTENT_FIELDS = ("content", "file_text", "insert_text", "new_str", "new_content", "text", "fact")


def recorded_events(turns: Sequence[Turn]) -> Iterator[AnyEvent]:
    for turn in turns:
        results: dict[str, Message] = {}
        for call in turn.tool_calls:
            name = call.name.rpartition("__")[2]  # MCP tools are prefixed with their server.
            if name not in MEMORY_TOOLS:
                continue
            results = results or {m.call_id: m for m in reversed(turn.messages) if m.role == "tool"}
            if event := _memory_call(name, call, results.get(call.id), turn.number):
                yield event
        if reminders := [found for message in turn.messages for found in _reminders(message)]:
            yield Intervention(turn=turn.number + 1, text="\n\n".join(reminders))


def _reminders(message: Message) -> list[str]:
    """Only a block that starts a line counts: prompts explain these tags, and files quote them."""
    if message.role == "assistant" or "<" not in message.content:
        return []
    return [
        found[2].strip()
        for found in REMINDER.finditer(message.content)
        if found[3]
        and found[2].strip()
        and message.content[found.start() - 1 : found.start()] in ("", "\n")
        # Claude Code appends the same notice to every file that it reads.
        and (message.role != "tool" or found[1] == "memory_context")
    ]


def _memory_call(name: str, call: ToolCall, result: Message | None, turn: int) -> AnyEvent | None:
    arguments = mapping(call.arguments)
    error = result.content if result and result.is_error else ""
    if operation := _operation(name, call, error, turn):
        return BankUpdate(turn=turn + 1, cites=(turn,), operations=(operation,))
    if name not in RECALL_TOOLS or result is None or error:
        return None
    asked = unpacked(arguments.get("pages"))
    pages = map(count, asked if isinstance(asked, list) else re.findall(r"\d+", text(asked)))
    return Recall(
        turn=turn + 1,
        cites=(turn,),
        intent=text(first(arguments, "goal", "intent", "query", "path") or call.arguments),
        pages=tuple(page for page in pages if page),
        text=result.content,
    )


def _operation(name: str, call: ToolCall, error: str, turn: int) -> BankOperation | None:
    arguments = mapping(call.arguments)
    command = text(arguments.get("command")) if name == "memory" else ""
    content = text(first(arguments, *CONTENT_FIELDS) or call.arguments)
    entry = text(first(arguments, "memory_id", "path")) or call.id
    if name == "memory_delete" or command == "delete":
        return BankOperation("delete", "", entry, (turn,), error)
    if name == "memory_update_status":
        return BankOperation("update_status", content, "", (turn,), error)
    if name == "memory_save_procedural":
        return BankOperation("save_procedural", content, entry, (turn,), error)
    if name in SAVING_TOOLS or command in ("create", "insert", "str_replace"):
        return BankOperation("save_knowledge", content, entry, (turn,), error)
    return None
