"""A message with its reasoning, calls or result written as text."""

import msgspec

from memory.transcript import Message, ToolCall


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def call_object(call: ToolCall) -> dict[str, object]:
    return {"name": call.name, "arguments": call.arguments}


def words_of(message: Message) -> str:
    """The message's reasoning and content."""
    thinking = f"<think>\n{message.reasoning}\n</think>\n\n" if message.reasoning else ""
    return thinking + message.content


def tagged_call(call: ToolCall) -> str:
    return f"<tool_call>\n{to_json(call_object(call))}\n</tool_call>"


def as_text(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"<tool_response>\n{message.content}\n</tool_response>")
    calls = map(tagged_call, message.tool_calls)
    return Message(message.role, "\n".join(filter(None, (words_of(message), *calls))))
