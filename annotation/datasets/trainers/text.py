"""Reasoning and tool calls as plain text, which no chat template can drop."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from annotation.datasets.examples import Example
from memory.transcript import Message, ToolCall


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def call_object(call: ToolCall) -> dict[str, object]:
    return {"name": call.name, "arguments": call.arguments}


def words_of(message: Message) -> str:
    """The message's reasoning and content."""
    thinking = f"<think>\n{message.reasoning}\n</think>\n\n" if message.reasoning else ""
    return thinking + message.content


def as_text(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"<tool_response>\n{message.content}\n</tool_response>")
    calls = (f"<tool_call>\n{to_json(call_object(c))}\n</tool_call>" for c in message.tool_calls)
    return Message(message.role, "\n".join(filter(None, (words_of(message), *calls))))


def with_calls_as_text(example: Example) -> Example:
    prompt = [as_text(message) for message in example.prompt]
    if example.tools:
        listing = "\n".join(("<tools>", *map(to_json, example.tools), "</tools>"))
        prompt.insert(int(prompt[0].role == "system"), Message("system", listing))
    return replace(
        example,
        prompt=_alternating(prompt),
        reply=_alternating(map(as_text, example.reply)),
        rejected=_alternating(map(as_text, example.rejected)),
        tools=None,
    )


def _alternating(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Several templates refuse two messages in a row from one side."""
    return tuple(
        Message(role, "\n\n".join(message.content for message in group))
        for role, group in groupby(messages, attrgetter("role"))
    )
