"""What the agent's model is sent at a pivot. Of hindsight it holds the reminder alone."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from threading import Lock

from annotation.pivot_tests.text_actions import call_syntax
from annotation.reading.agent_chat import chat_by_turn, offered_tools
from memory.errors import Refused
from memory.llm.wire import ChatMessage, to_its_provider, with_note_attached
from memory.proactive.agent import REMINDER_FRAME
from memory.store.context import context_before
from memory.store.models import Run
from memory.store.turns import load_turns
from memory.text.steps import steps_of
from memory.transcript import Message, ToolCall, Turn, split_turns

MOST_PEERS = 200
MOST_PEER_TOKENS = 2_000_000
NO_RESULT = "(The log holds no result.)"


class Untestable(Refused):
    """Its message names no turn, since a job's result is shown to blind reviewers too."""


class PeerCalls:
    """The calls that worked in other runs of a benchmark. They outline the tools that a run had
    and never called, which the grade must not be asked for."""

    def __init__(self, last_run: int) -> None:
        self._last_run = last_run  # Later imports must not change a prompt that awaits a reply.
        self._found: dict[tuple[object, ...], list[ToolCall]] = {}
        self._lock = Lock()

    def of(self, run: Run) -> list[ToolCall]:
        if not run.benchmark:
            return []
        alike = {name: getattr(run, name) for name in ("project", "format", "benchmark", "agent")}
        key = tuple(alike.values())
        with self._lock:
            if key not in self._found:
                peers = Run.objects.filter(pk__lte=self._last_run, **alike).order_by("pk")
                self._found[key] = list(_working_calls(list(peers[:MOST_PEERS])))
            return self._found[key]


class AgentPrompt:
    """`turns` are all of the run's. Of those from the pivot on, only the tools' outlines show."""

    def __init__(
        self, run: Run, turns: Sequence[Turn], turn: int, model: str, peers: PeerCalls
    ) -> None:
        context = context_before(run, turn, turns)
        if context.doubts:
            raise Untestable("The log does not say what a compaction left in the agent's context.")
        if any(message.unseen for message in context.messages):
            raise Untestable("The agent's context held messages that were later rewound.")
        if not context.messages:
            raise Untestable("The log holds nothing that the agent was told before the pivot.")
        declared = run.details.values.tools
        self.syntax = call_syntax(turns, has_schemas=bool(declared))
        calls = [call for each in turns for call in each.tool_calls]
        known, outlines = (
            ((), ())
            if self.syntax
            else offered_tools(declared, calls if declared else [*calls, *peers.of(run)])
        )
        self.tools = known + outlines
        self._is_own_model = _bare(model) == _bare(run.model)
        self._chat = self._as_chat(with_note_attached(context.messages))
        caveats = {
            f"The run was made by {run.model}.": run.model and not self._is_own_model,
            "Tool schemas are inferred from calls, and have no descriptions.": outlines,
            "Earlier calls are written out again, perhaps not to the letter.": self.syntax,
            "The log has no system prompt.": self._chat[0].role != "system",
            "The log is incomplete.": run.incomplete,
            "Images are left out.": any(message.images for message in context.messages),
        }
        self.caveats = [caveat for caveat, holds in caveats.items() if holds]

    def messages(self, reminder: str = "") -> list[ChatMessage]:
        note = Message("user", REMINDER_FRAME.format(reminder), from_harness=True)
        chat = with_note_attached([*self._chat, note]) if reminder else self._chat
        sent = to_its_provider(chat)
        if self._is_own_model:
            # The agent saw its own reasoning since the last user message, so that is sent too.
            for message, wire in zip(reversed(chat), reversed(sent), strict=True):
                if message.role == "user":
                    break
                if message.reasoning and not message.as_sent:
                    wire["reasoning_content"] = message.reasoning
        return sent

    def read(self, reply: Message) -> Message:
        return self.syntax.parsed(reply) if self.syntax else reply

    def _as_chat(self, messages: list[Message]) -> list[Message]:
        if self._is_own_model and any(message.as_sent for message in messages):
            return messages  # Unchanged, since the provider's signatures cover the call ids.
        turns = chat_by_turn(split_turns(messages))
        if not self.syntax:
            return [message for turn in turns for message in _answered(turn)]
        written = (self.syntax.written(message) for turn in turns for message in turn)
        return [
            Message(role, "\n\n".join(message.content for message in same))
            for role, same in groupby(written, attrgetter("role"))
        ]


def _answered(turn: Sequence[Message]) -> list[Message]:
    """Servers refuse a call that has no result."""
    if not turn or not turn[0].tool_calls:
        return list(turn)
    results = {message.call_id: message for message in turn if message.role == "tool"}
    return [
        turn[0],
        *(results.get(c.id, Message("tool", NO_RESULT, call_id=c.id)) for c in turn[0].tool_calls),
        *(message for message in turn[1:] if message.role != "tool"),
    ]


def _working_calls(runs: Sequence[Run]) -> Iterator[ToolCall]:
    read = 0
    for run in runs:
        steps = (step for turn in load_turns(run) for step in steps_of(turn))
        yield from (step.call for step in steps if not step.failed)
        read += run.tokens
        if read > MOST_PEER_TOKENS:
            return


def _bare(model: str) -> str:
    """Without a provider's prefix."""
    return model.rpartition("/")[2].casefold()
