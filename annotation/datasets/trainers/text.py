"""Reasoning and tool calls as plain text, which no chat template can drop."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from annotation.datasets.examples import Example
from memory.llm.call_text import as_text, to_json
from memory.transcript import Message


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
