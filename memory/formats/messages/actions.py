"""Finds the tool calls that an agent wrote as text, and the results that came back as text."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from memory.files.json_values import joined
from memory.formats.messages.conventions import conventions_of, is_marked_result
from memory.formats.messages.failures import shows_failure
from memory.formats.messages.protocols import (
    ACTION_LABEL,
    Protocol,
    tagged_calls,
    terminus_commands,
)
from memory.transcript import Message

THINK = re.compile(r"<(think|thinking)>(.*?)(?:</\1>|\Z)", re.DOTALL)
RESPONSE = re.compile(r"<tool_response>(.*?)(?:</tool_response>|\Z)", re.DOTALL)
NO_REPLY_EXPECTED = ("finish", "Finish")
INLINE_RESULT = re.compile(
    r"<(tool_response|information)>.*?(?:</\1>|\Z)"
    r"|^Observation(?: \d{1,4})?:.*?(?:\n(?=Thought\b|Action\b|Final Answer:)|\Z)",
    re.DOTALL | re.MULTILINE,
)
CLOSED_CALLS = ("</tool_call>", "</function>", "</search>", "</tool_calls_end>")


def with_text_actions(
    messages: Iterable[Message], protocols: tuple[Protocol, ...] = ()
) -> list[Message]:
    """Turn written calls into real ones. Only agents' text is read: prompts hold example tags.

    Without `protocols`, they are told from the run. Among native calls, a written one counts only
    if it was answered, as it is otherwise a slip that nothing ran.
    """
    messages = list(messages)
    native = {call.id for message in messages for call in message.tool_calls}
    messages = list(map(with_thoughts, messages if native else _unfolded(messages)))
    if native and not any(_answers_text(*pair, native) for pair in pairwise(messages)):
        return messages
    protocols = protocols or (tagged_calls, terminus_commands, *conventions_of(messages))
    read: list[Message] = []
    for message, following in pairwise([*messages, Message("system")]):
        if message.role == "assistant":
            is_written = not message.tool_calls and (
                not native or _answers_text(message, following, native)
            )
            read.append(with_calls(message, protocols) if is_written else message)
        elif read and _answers(message, read[-1]) and (not native or is_marked_result(message)):
            read += [message] if native and message.role == "tool" else _as_results(message)
        else:
            read.append(message)
    return read


def _answers_text(reply: Message, following: Message, native: set[str]) -> bool:
    """Whether a reply has a result after it that no native call of its own explains."""
    if reply.role != "assistant":
        return False
    if following.role == "tool":
        return not reply.tool_calls and not (following.call_id and following.call_id in native)
    if reply.tool_calls:
        return following.role == "user" and following.content.startswith("<tool_response>")
    return is_marked_result(following)


def _answers(message: Message, previous: Message) -> bool:
    if message.role == "system" or message.from_harness:
        return False
    if previous.role == "tool" or not previous.tool_calls:
        # After a reply without a call, this is a result all the same, which tells of a gap.
        return previous.role in ("tool", "assistant") and message.content.startswith(
            "<tool_response>"
        )
    return previous.tool_calls[-1].name not in NO_REPLY_EXPECTED


def _unfolded(messages: list[Message]) -> Iterator[Message]:
    """Some frameworks append each result to the reply. If a real one follows, it was invented."""
    for message, following in pairwise([*messages, Message("assistant")]):
        if message.role == following.role == "assistant":
            yield from _parted(message)
        else:
            yield message


def _parted(reply: Message) -> Iterator[Message]:
    said, start, seen, thinking = reply.content, 0, 0, False
    bare = Message("assistant", speaker=reply.speaker, source_step=reply.source_step)
    for found in INLINE_RESULT.finditer(said):
        since, seen = said[seen : found.start()], found.end()
        opened, closed = since.rfind("<think>"), since.rfind("</think>")
        thinking = thinking if opened == closed else opened > closed
        is_parallel = bool(start and not since.strip())
        acted = since.rstrip().endswith(CLOSED_CALLS) if found[1] else ACTION_LABEL.search(since)
        if thinking or not (acted or is_parallel):
            continue
        if before := said[start : found.start()].strip():
            yield replace(bare if start else reply, content=before)
        yield replace(bare, role="user", content=found[0].strip(), speaker="")
        start = found.end()
    if not start:
        yield reply
    elif rest := said[start:].strip():
        yield replace(bare, content=rest)


def with_thoughts(message: Message) -> Message:
    """Move an opening `<think>` block into the reasoning."""
    if message.role != "assistant" or "</think" not in message.content:
        return message
    said = message.content
    if "</think>" in said and "<think>" not in said:
        said = f"<think>{said}"  # Some chat templates open the tag in the prompt.
    opening = THINK.match(said.lstrip())
    if not opening or not opening[0].endswith(f"</{opening[1]}>"):
        return message
    thought = opening[2].strip()
    reasoning = (
        message.reasoning if thought in message.reasoning else joined(message.reasoning, thought)
    )
    return replace(message, content=said.lstrip()[opening.end() :].strip(), reasoning=reasoning)


def with_calls(message: Message, protocols: tuple[Protocol, ...]) -> Message:
    for protocol in protocols:
        rest, calls = protocol(message.content)
        if calls:
            return replace(message, content=rest.strip(), tool_calls=tuple(calls))
    return message


def _as_results(message: Message) -> Iterator[Message]:
    tagged = message.content.lstrip().startswith("<tool_response>")
    bodies = (
        [body.strip("\n") for body in RESPONSE.findall(message.content)]
        if tagged
        else [message.content]
    )
    for body in bodies:
        failed = message.is_error or shows_failure(body)
        yield replace(message, role="tool", content=body, is_error=failed, speaker="")
    if tagged and (rest := RESPONSE.sub("", message.content).strip()):
        yield replace(message, role="user", content=rest, from_harness=True)
