"""Removing credentials from what goes to a model. E-mail addresses stay, as tasks turn on them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from memory.llm.wire import ChatMessage
from memory.scrubbing.scrubber import Scrubber, strings_in
from memory.transcript import Message, Turn

# Ids, signatures and the thinking that a provider signed must go back to it as they came.
SCRUBBED_FIELDS = ("content", "reasoning_content", "text", "arguments", "input")


def scrubbed_messages(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    scrubber = Scrubber(emails=False)
    scrubber.search(_texts(messages))
    return list(messages) if scrubber.idle else _cleaned(messages, scrubber)


def scrubbed_turns(turns: Sequence[Turn]) -> list[Turn]:
    """For a run that is read in parts, or clipped: a password given in one part is also removed
    where another repeats it without the words that gave it away."""
    scrubber = Scrubber(emails=False)
    scrubber.search(turn.text for turn in turns)
    if scrubber.idle:
        return list(turns)

    def clean(message: Message) -> Message:
        return replace(
            message,
            content=scrubber.clean(message.content),
            reasoning=scrubber.clean(message.reasoning),
            tool_calls=tuple(
                replace(call, arguments=scrubber.clean(call.arguments))
                for call in message.tool_calls
            ),
        )

    return [replace(turn, messages=tuple(map(clean, turn.messages))) for turn in turns]


def scrubbed_value(value: Any, related: Iterable[str] = ()) -> Any:
    """Any JSON value, without the credentials that it or the `related` texts give away."""
    scrubber = Scrubber(emails=False)
    scrubber.search(chain(related, strings_in(value)))
    return value if scrubber.idle else scrubber.clean(value)


def _texts(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str) and name in SCRUBBED_FIELDS:
        yield value


def _cleaned(value: Any, scrubber: Scrubber, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(item, scrubber, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(item, scrubber) for item in value]
    return scrubber.clean(value) if name in SCRUBBED_FIELDS else value
