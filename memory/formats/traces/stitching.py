"""Rebuilds one conversation from a trace, in which every model call repeats the history."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from memory.files.json_values import at, mapping, text, unpacked
from memory.formats.messages.actions import with_text_actions
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.message import read_call, tool_result
from memory.formats.traces.steps import ModelStep, ToolStep, in_order
from memory.transcript import Message, ToolCall

SHORTEST_ECHO = 30
MOST_WAITING = 256
"""Where a tracer records no results, calls would pile up, and each would search them all."""
CODE_CALL = "python_interpreter"
RESTATED_CALLS = ("Calling tools:", "Called Tool:")


def stitch(steps: Sequence[ModelStep | ToolStep]) -> RunBuilder:
    conversation = _Conversation()
    several = len({step.speaker for step in steps if isinstance(step, ModelStep)}) > 1
    for step in in_order(steps):
        if isinstance(step, ToolStep):
            conversation.add_tool(step)
        else:
            conversation.add_model(step, step.speaker if several else "")
    return RunBuilder(with_text_actions(conversation.draft.messages))


def add_outer_answer(draft: RunBuilder, outer: Iterable[ModelStep]) -> None:
    """A streamed answer may be only on a step around the calls. They are given nearest first."""
    if draft.messages and draft.messages[-1].role == "assistant":
        return
    for step in outer:
        for last in step.outputs[-1:]:
            said = last.content.strip()
            is_answer = last.role == "assistant" and said and not last.tool_calls
            if is_answer and not any(said in part for m in draft.messages for part in _parts(m)):
                draft.add(replace(last, source_step=step.position))
                return


def _parts(message: Message) -> Iterator[str]:
    """What the agent said, and what came back. An answer is often a last call's argument."""
    if message.role in ("assistant", "tool"):
        yield message.content
    for call in message.tool_calls:
        yield from map(text, mapping(call.arguments).values() or [call.arguments])


def _identity(message: Message) -> Hashable:
    if message.role == "tool" and message.call_id:
        return "result", message.call_id
    if message.tool_calls:
        return "calls", message.tool_calls[0].id or message.tool_calls[0].name
    return message.role, message.content.strip()


class _CallIds:
    """Some tracers give a call one id in the reply, and another in later histories."""

    def __init__(self) -> None:
        self.first_given: dict[str, str] = {}
        self.not_yet_repeated: dict[str, list[str]] = defaultdict(list)
        """The ids of replies' calls, by what was called."""

    def note(self, reply: Message) -> None:
        for call in reply.tool_calls:
            if call.id:
                self.not_yet_repeated[_called(call)].append(call.id)

    def as_first_given(self, message: Message) -> Message:
        for call in message.tool_calls:
            is_new = call.id and call.id not in self.first_given
            if is_new and (ids := self.not_yet_repeated[_called(call)]):
                self.first_given[call.id] = call.id if call.id in ids else ids[0]
                ids.remove(self.first_given[call.id])
        calls = (replace(c, id=self.first_given.get(c.id, c.id)) for c in message.tool_calls)
        call_id = self.first_given.get(message.call_id, message.call_id)
        return replace(message, tool_calls=tuple(calls), call_id=call_id)


def _called(call: ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)


class _Conversation:
    def __init__(self) -> None:
        self.draft = RunBuilder()
        self.seen: Counter[Hashable] = Counter()
        self.waiting: deque[ToolCall] = deque(maxlen=MOST_WAITING)
        self.answered_by_span: Counter[str] = Counter()
        """Results taken from spans, by tool, for calls that have no id to know them again by."""
        self.answered_by_history: Counter[str] = Counter()
        """Results taken from a later input, by tool. Their spans may still follow."""
        self.failed: set[str] = set()
        self.replies: list[str] = []
        self.ids = _CallIds()

    def add_model(self, step: ModelStep, speaker: str) -> None:
        repeats: Counter[Hashable] = Counter()
        # A later call with a fresh history was written by the program, not by the person.
        fresh = self.draft.turn > 0 and len(step.inputs) > 1 and step.is_fresh
        before = len(self.draft.messages)
        for message in map(self.ids.as_first_given, step.inputs):
            identity = _identity(message)
            repeats[identity] += 1
            if repeats[identity] <= self.seen[identity]:
                continue
            self._note(message)
            if fresh and message.role == "user":
                message = replace(message, from_harness=True)
            if not self._is_echo(message):
                self._add(message, step, joins=self._is_parallel(message, before))
        before = len(self.draft.messages)
        for message in step.outputs:
            self._note(message)
            self.ids.note(message)
            if message.role == "assistant":
                if message.tool_calls and message.content:
                    self.seen["assistant", message.content.strip()] += 1
                self.replies.append(message.content.strip())
                usage = step.usage or message.usage
                message = replace(message, usage=usage, speaker=speaker, timestamp=step.time)
            self._add(message, step, joins=self._is_parallel(message, before))

    def _note(self, message: Message) -> None:
        """A later history may list each call of one reply as a message of its own."""
        self.seen[_identity(message)] += 1
        self.seen.update(("calls", call.id) for call in message.tool_calls[1:] if call.id)

    def _is_parallel(self, message: Message, since: int) -> bool:
        """Whether it is a further call of a reply that was added from this position on."""
        follows_reply = (
            len(self.draft.messages) > since and self.draft.messages[-1].role == "assistant"
        )
        return follows_reply and bool(message.tool_calls) and not message.content

    def _is_echo(self, message: Message) -> bool:
        """Frameworks hand a reply back to the model with words of their own around it."""
        if message.role == "tool" and not message.call_id:
            is_repeat = self.answered_by_span[message.tool_name] > 0
            self.answered_by_span[message.tool_name] -= is_repeat
            return is_repeat
        # smolagents restates the code of a reply as a call.
        if message.role != "assistant" or any(c.name != CODE_CALL for c in message.tool_calls):
            return False
        replies = (reply for reply in self.replies[-5:] if len(reply) >= SHORTEST_ECHO)
        said = message.content
        is_empty = not (said or message.reasoning)
        return (
            (is_empty and not message.tool_calls)
            or said.startswith(RESTATED_CALLS)
            or any(r in said for r in replies)
        )

    def _add(self, message: Message, step: ModelStep | ToolStep, *, joins: bool = False) -> None:
        if message.role == "user" and message.content.startswith("Observation:"):
            message = replace(message, role="tool")
        if message.role == "tool":
            if not message.call_id and not self.waiting:
                message = self._as_report(message)
            elif call := self._waiting_call(message.call_id, message.tool_name, None):
                self.waiting.remove(call)
                self.answered_by_history[call.name] += isinstance(step, ModelStep)
            message = replace(message, is_error=message.is_error or message.call_id in self.failed)
        self.waiting += message.tool_calls
        if step.position is not None:
            message = replace(message, source_step=step.position)
        (self.draft.continue_reply if joins else self.draft.add)(message)

    def _as_report(self, message: Message) -> Message:
        """What the agent's code printed, which tends to quote its tool's result in full."""
        content = message.content
        for last in self.draft.messages[-1:]:
            if last.role == "tool" and len(last.content) >= SHORTEST_ECHO:
                content = content.replace(last.content, "[the result above]")
        return replace(message, role="user", content=content, from_harness=True)

    def _waiting_call(self, call_id: str, name: str, arguments: Any) -> ToolCall | None:
        if call_id and (same := [call for call in self.waiting if call.id == call_id]):
            return same[-1]
        named = [call for call in self.waiting if not name or name.endswith(call.name)]
        given = (arguments, at(arguments, "input"), at(arguments, "kwargs"))
        return next(
            (call for call in named if call.arguments in given), named[0] if named else None
        )

    def add_tool(self, step: ToolStep) -> None:
        arguments = unpacked(step.arguments)
        if self.seen["result", step.call_id] and not any(
            c.id == step.call_id for c in self.waiting
        ):
            return
        call = self._waiting_call(step.call_id, step.name, arguments)
        if call is None and self.answered_by_history[step.name] > 0:
            self.answered_by_history[step.name] -= 1
            return
        call = call or self._add_call(step, arguments)
        if step.failed and call.id:
            self.failed.add(call.id)
        if step.result is None:
            return
        if call.id:
            self.seen["result", call.id] += 1
        else:
            self.answered_by_span[call.name] += 1
        # MCP wraps a result in `content`, and LangChain in a whole message.
        wrapped = mapping(unpacked(step.result))
        is_wrapper = isinstance(wrapped.get("content"), list) or "tool_call_id" in wrapped
        content = wrapped.get("content") if is_wrapper else step.result
        error = step.failed or wrapped.get("isError") or None
        result = tool_result(content, call.id, name=call.name, error=error)
        self._add(replace(result, timestamp=step.ended), step)

    def _add_call(self, step: ToolStep, arguments: Any) -> ToolCall:
        """A call that no reply shows: the agent's code made it, or its span has not arrived."""
        if not at(arguments, "args") and at(arguments, "kwargs"):
            arguments = arguments["kwargs"]
        call = read_call(
            {
                "id": step.call_id or f"span_{step.position}",
                "name": step.name,
                "arguments": arguments,
            }
        )
        reply = Message(
            "assistant", tool_calls=(call,), timestamp=step.time, source_step=step.position
        )
        self.seen[_identity(reply)] += 1
        self.waiting.append(call)
        if self.replies:
            self.draft.continue_reply(reply)
        else:
            self.draft.add(reply)
        return call
