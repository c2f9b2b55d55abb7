"""Rebuilds one conversation from a trace, in which every model call repeats the history."""

from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from memory.formats import limits
from memory.formats.actions import with_text_actions
from memory.formats.draft import Draft
from memory.formats.messages import read_call, tool_result
from memory.formats.values import at, mapping, unpacked
from memory.transcript import Message, ToolCall, Usage

SHORTEST_ECHO = 30
RESTATED_CALLS = ("Calling tools:", "Called Tool:")


@dataclass(frozen=True)
class ModelStep:
    position: int | None
    time: datetime | None
    inputs: list[Message]
    outputs: list[Message]
    usage: Usage | None = None
    speaker: str = ""

    @property
    def is_fresh(self) -> bool:
        """The call starts a conversation: its history holds no reply."""
        return bool(self.inputs) and all(m.role in ("system", "user") for m in self.inputs)


@dataclass(frozen=True)
class ToolStep:
    position: int | None
    time: datetime | None
    ended: datetime | None
    name: str
    call_id: str
    arguments: Any
    result: Any
    failed: bool = False


def stitch(steps: Sequence[ModelStep | ToolStep]) -> Draft:
    """Steps without a time keep their order."""
    conversation = _Conversation()
    models = [step for step in steps if isinstance(step, ModelStep)]
    openings = sorted(_seconds(step.time) for step in models if step.is_fresh)
    ordered = sorted(steps, key=lambda step: _place(step, openings))
    several = len({step.speaker for step in models}) > 1
    for step in ordered:
        if isinstance(step, ToolStep):
            conversation.add_tool(step)
        else:
            conversation.add_model(step, step.speaker if several else "")
    return Draft(with_text_actions(conversation.draft.messages))


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _place(step: ModelStep | ToolStep, openings: list[float]) -> float:
    """Ends are often logged late, so they count only for a tool that runs an agent of its own."""
    start = _seconds(step.time)
    if isinstance(step, ToolStep) and step.ended:
        end = _seconds(step.ended)
        return end if bisect(openings, start) < bisect(openings, end) else start
    return start


def ancestors(key: str, parents: dict[str, str]) -> list[str]:
    """Nearest first. The depth is bounded, as ids in a file can form a circle."""
    found: list[str] = []
    while (key := parents.get(key, "")) and len(found) < limits.NESTING:
        found.append(key)
    return found


def _identity(message: Message) -> Hashable:
    if message.role == "tool" and message.call_id:
        return "result", message.call_id
    if message.tool_calls:
        return "calls", message.tool_calls[0].id or message.tool_calls[0].name
    return message.role, message.content.strip()


class _Conversation:
    def __init__(self) -> None:
        self.draft = Draft()
        self.seen: Counter[Hashable] = Counter()
        self.waiting: list[ToolCall] = []
        self.answered_by_span: Counter[str] = Counter()
        """Results taken from spans, by tool, for calls that have no id to know them again by."""
        self.answered_by_history: Counter[str] = Counter()
        """Results taken from a later input, by tool. Their spans may still follow."""
        self.failed: set[str] = set()
        self.replies: list[str] = []
        self.not_yet_repeated: list[ToolCall] = []
        self.known_ids: dict[str, str] = {}

    def add_model(self, step: ModelStep, speaker: str) -> None:
        repeats: Counter[Hashable] = Counter()
        # A later call with a fresh history was written by the program, not by the person.
        fresh = self.draft.turn > 0 and len(step.inputs) > 1 and step.is_fresh
        for message in map(self._with_known_ids, step.inputs):
            identity = _identity(message)
            repeats[identity] += 1
            if repeats[identity] > self.seen[identity]:
                self.seen[identity] += 1
                if not self._is_echo(message):
                    self._add(
                        replace(
                            message,
                            from_harness=message.from_harness or (fresh and message.role == "user"),
                        ),
                        step,
                    )
        for message in step.outputs:
            self.seen[_identity(message)] += 1
            self.not_yet_repeated += message.tool_calls
            if message.role == "assistant":
                if message.tool_calls and message.content:
                    self.seen["assistant", message.content.strip()] += 1
                self.replies.append(message.content.strip())
                usage = step.usage or message.usage
                message = replace(message, usage=usage, speaker=speaker, timestamp=step.time)
            self._add(message, step)

    def _with_known_ids(self, message: Message) -> Message:
        """Some tracers give a call one id in the reply, and another in later histories."""
        calls = []
        for call in message.tool_calls:
            if call.id not in self.known_ids:
                same = [c for c in self.not_yet_repeated if c.id == call.id] or [
                    c for c in self.not_yet_repeated if replace(c, id=call.id) == call
                ]
                if same and call.id and same[-1].id:
                    self.not_yet_repeated.remove(same[-1])
                    self.known_ids[call.id] = same[-1].id
            calls.append(replace(call, id=self.known_ids.get(call.id, call.id)))
        call_id = self.known_ids.get(message.call_id, message.call_id)
        return replace(message, tool_calls=tuple(calls), call_id=call_id)

    def _is_echo(self, message: Message) -> bool:
        """Frameworks hand a reply back to the model with words of their own around it."""
        if message.role == "tool" and not message.call_id:
            self.answered_by_span[message.tool_name] -= 1
            return self.answered_by_span[message.tool_name] >= 0
        if message.role != "assistant" or message.tool_calls:
            return False
        replies = (reply for reply in self.replies[-5:] if len(reply) >= SHORTEST_ECHO)
        said = message.content
        is_empty = not (said or message.reasoning)
        return is_empty or said.startswith(RESTATED_CALLS) or any(r in said for r in replies)

    def _add(self, message: Message, step: ModelStep | ToolStep) -> None:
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
        self.draft.add(message)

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
