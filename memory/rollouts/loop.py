"""The agent loop: memory prepares a context, the agent acts, and the environment answers."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from memory.core import Memory
from memory.errors import Refused
from memory.events import Failure
from memory.llm.client import ModelError
from memory.paging import tool as memory_tool
from memory.policies.plans import resurfaces_plan
from memory.progress import Progress, no_progress
from memory.rollouts.agents import Agent
from memory.rollouts.design import Design
from memory.rollouts.environments.base import Environment, Episode, Task, call_tool
from memory.rollouts.results import Ending
from memory.settings import MemorySettings
from memory.state.requests import Engine
from memory.text.effects import ToolEffects
from memory.text.tokens import estimate_tokens
from memory.transcript import Message, ToolCall, Turn

GUARD = (
    "Before you go on, state your complete plan as numbered steps. Call no tool in this message."
)
GO_ON = "Now carry on with the task."
# The agent's own doing. Other faults are the server's, and must not be scored as failed tasks.
AGENT_FAULTS: dict[str, Ending] = {
    "overflow": "overflow",
    "truncated": "overflow",
    "cut_off": "no_reply",
    "cut_off_thinking": "no_reply",
    "empty": "no_reply",
    "refusal": "no_reply",
}


@dataclass(frozen=True)
class Setup:
    """A design, with the things that its names stand for."""

    design: Design
    environment: Environment
    agent: Agent
    engine: Engine
    changing_tools: Mapping[str, bool] | None = None
    """The project's word on which tools change things."""

    @property
    def effects(self) -> ToolEffects:
        return ToolEffects(self.environment.tools, self.changing_tools)


def seed_of(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode()) >> 1


class Rollout:
    """One attempt at one task. Its turns and events are those of its memory."""

    def __init__(self, setup: Setup, settings: MemorySettings, task: Task, seed: int) -> None:
        self.setup, self.task, self.seed = setup, task, seed
        self.episode: Episode = setup.environment.start(task.id)
        self.memory = Memory(settings, setup.engine, setup.effects)
        self.recaller = setup.engine
        """The engine that answers the agent's recalls. In a tree it is the model being trained."""
        self.ending: Ending | None = None
        self.answer = self.fault = ""
        self.context_sizes: tuple[int, ...] = (0,)
        self.triggered = False
        self.agent_tokens = self.resurfacings = 0
        self.agent_ms = self.memory_ms = 0.0
        self._tool_tokens = estimate_tokens(json.dumps(self.tools))
        self._observe(
            Message("system", setup.environment.instructions), Message("user", task.prompt)
        )

    @property
    def tools(self) -> tuple[dict[str, Any], ...]:
        settings = self.memory.settings
        can_recall = settings.policy == "sam" and settings.recall not in ("off", "cues")
        return (*self.setup.environment.tools, *([memory_tool.TOOL_SCHEMA] if can_recall else []))

    @property
    def memory_tokens(self) -> int:
        calls = (call for event in self.memory.history.events for call in event.calls)
        return sum(call.prompt_tokens + call.completion_tokens for call in calls)

    def play(self, progress: Progress = no_progress, reminder: str | None = None) -> "Rollout":
        """Go on to the end. A reviewer's `reminder` is shown once, before the next turn."""
        while message := self.next_message(reminder):
            self.carry_out(message)
            progress(self.memory.history.next_turn - 1, self.setup.design.max_turns)
            reminder = None
        return self

    def next_message(self, reminder: str | None = None) -> Message | None:
        """What the agent does next, or None once the rollout has ended."""
        design, settings, turn = self.setup.design, self.memory.settings, self._turn
        if turn > design.max_turns:
            self.ending = self.ending or "turn_cap"
        if self.ending:
            return None
        with self._timing_memory():
            context = self.memory.prepare(reminder)
        self.triggered = self.memory.history.tokens(1) > settings.trigger_tokens
        prompt_tokens = self.memory.history.tokens(0, 1) + context.tokens + self._tool_tokens
        if context.tokens > settings.window_tokens:
            self.ending = "overflow"
        elif self.agent_tokens + self.memory_tokens + prompt_tokens > design.max_tokens:
            self.ending = "token_cap"
        elif message := self._ask(context.messages):
            if self._is_held_back(message):
                return self.next_message()
            self.context_sizes += (context.tokens,)
            self.resurfacings += resurfaces_plan(context.view)
            return message
        return None

    def _is_held_back(self, message: Message) -> bool:
        if self.ending or self._turn == self.setup.design.plan_step:
            return False
        with self._timing_memory():
            return self.memory.holds_back(message)

    def _ask(self, context: Sequence[Message]) -> Message | None:
        tools = () if self._turn == self.setup.design.plan_step else self.tools
        try:
            reply = self.setup.agent.act(context, tools, seed_of(self.seed, self._turn))
        except ModelError as error:
            if error.fault not in AGENT_FAULTS:
                raise
            self.ending, self.fault = AGENT_FAULTS[error.fault], str(error)
            reply = error.reply
        self.agent_tokens += reply.prompt_tokens + reply.completion_tokens
        self.agent_ms += reply.latency_ms
        # A cut-off message is kept for reviewers to read, but it is not an answer.
        return reply.message if reply.text or reply.tool_calls else None

    def carry_out(self, message: Message) -> None:
        """Answer the message's calls. A message without any is the plan, or the final answer."""
        replies = [self._result(call) for call in message.tool_calls]
        if self._turn == self.setup.design.plan_step and not self.ending:
            replies.append(Message("user", GO_ON, from_harness=True))
        elif not replies and not self.ending:
            self.ending, self.answer = "answered", message.content
            self.memory.check_answer(message.content)
        self._observe(message, *replies)

    def fork(self) -> "Rollout":
        twin = copy(self)
        twin.episode, twin.memory = self.episode.fork(), self.memory.fork()
        return twin

    @property
    def _turn(self) -> int:
        return self.memory.history.next_turn

    def _observe(self, *messages: Message) -> None:
        if self._turn + 1 == self.setup.design.plan_step and not self.ending:
            messages += (Message("user", GUARD, from_harness=True),)
        self.memory.observe(Turn(self._turn, messages))

    def _result(self, call: ToolCall) -> Message:
        is_recall = self.is_recall(call)
        text, is_error = self._recall(call) if is_recall else call_tool(self.episode, call)
        return Message("tool", text, call_id=call.id, tool_name=call.name, is_error=is_error)

    def is_recall(self, call: ToolCall) -> bool:
        return call.name == memory_tool.TOOL_NAME and memory_tool.TOOL_SCHEMA in self.tools

    def _recall(self, call: ToolCall) -> tuple[str, bool]:
        try:
            intent, pages = memory_tool.parse_arguments(call.arguments)
        except Refused as refusal:
            return str(refusal), True
        own = self.memory.engine
        self.memory.engine = self.recaller
        with self._timing_memory():
            recall = self.memory.recall(intent, pages)
        self.memory.engine = own
        return memory_tool.result_text(recall), isinstance(recall, Failure)

    @contextmanager
    def _timing_memory(self) -> Iterator[None]:
        started, seen = perf_counter(), len(self.memory.history.events)
        yield
        calls = (call for event in self.memory.history.events[seen:] for call in event.calls)
        self.memory_ms += (perf_counter() - started) * 1000
        self.memory_ms += sum(call.latency_ms for call in calls if call.cached)
