"""What happens to one request of an agent's: it is only recorded, or it is steered by memory."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from memory.core import Memory
from memory.errors import Refused
from memory.events import AnyEvent, Failure
from memory.files.json_values import at
from memory.paging.blockers import final_answer
from memory.paging.tool import TOOL_NAME, TOOL_SCHEMA, parse_arguments, result_text
from memory.transcript import Message, ToolCall, Turn
from studio.gateway.protocol.chat import ChatRequest
from studio.gateway.protocol.history import Ledger
from studio.gateway.protocol.rewriting import rewrite

MAX_RECALL_ROUNDS = 4
SPARE_TOOL_NAME = "recall_memory"
log = logging.getLogger(__name__)


class Recorder:
    """Passes the request on as it is. Its attributes gather what is to be stored."""

    tool = ""
    """The name of the memory tool, whose calls the agent must not see."""
    memory: Memory | None = None

    def __init__(self, chat: ChatRequest, model: str, turns: Sequence[Turn], ledger: Ledger):
        self.chat, self.model, self.ledger = chat, model, ledger
        self.turns = list(turns)
        self.added: list[Message] = []
        self.events: list[AnyEvent] = []
        self.context_sizes: dict[int, int] = {}
        self.reply_position = 0
        self._position = sum(len(turn.messages) for turn in turns)

    def body(self) -> bytes:
        """What to send to the model now."""
        return self.chat.body(model=self.model)

    def take(self, reply: Message) -> bool:
        """Take in the model's reply. False means that it only called memory: ask it again."""
        self._add_turn(reply)
        return True

    def withdraw_tool(self) -> bool:
        """The server takes no tools. Returns whether only the gateway had asked for any."""
        return False

    def _add_turn(self, reply: Message, *results: Message) -> Turn:
        self.reply_position, now = self._position, datetime.now(UTC)
        messages = tuple(
            replace(message, source_step=position, timestamp=now)
            for position, message in enumerate((reply, *results), self._position)
        )
        self._position += len(messages)
        self.added += messages
        self.turns.append(Turn(len(self.turns), messages))
        return self.turns[-1]


class Steerer(Recorder):
    """Gives the model memory's context and tool. If memory fails, it is a plain recorder."""

    def __init__(
        self,
        chat: ChatRequest,
        model: str,
        turns: Sequence[Turn],
        ledger: Ledger,
        restore: Callable[[], Memory],
    ) -> None:
        super().__init__(chat, model, turns, ledger)
        self._rounds = 0
        self._offered = False
        self._may_offer = chat.get("n") in (None, 1)
        try:
            self.memory = restore()
        except Exception as error:
            self._give_up(error)
        else:
            taken = any(at(tool, "function", "name") == TOOL_NAME for tool in chat.tools)
            settings = self.memory.settings
            if settings.recall != "off" and settings.policy == "sam":
                self.tool = SPARE_TOOL_NAME if taken else TOOL_NAME

    def body(self) -> bytes:
        try:
            return self._steered_body(self.memory) if self.memory else super().body()
        except Exception as error:
            self._give_up(error)
            return super().body()

    def _steered_body(self, memory: Memory) -> bytes:
        if self._rounds > MAX_RECALL_ROUNDS:
            raise Refused(f"The model called only memory {self._rounds} times in a row.")
        context = memory.prepare()
        self.events += context.events
        self.context_sizes[len(self.turns)] = context.tokens
        messages = rewrite(self.chat.messages, self.ledger, self.turns, context)
        # An agent without tools may have a server without them, so it waits for the first page.
        useful = bool(self.tool and (self.chat.tools or memory.history.pages))
        self._offered = useful and self._may_offer and self._rounds < MAX_RECALL_ROUNDS
        if not self._offered:
            return self.chat.body(model=self.model, messages=messages)
        schema = TOOL_SCHEMA | {"function": TOOL_SCHEMA["function"] | {"name": self.tool}}
        return self.chat.body(model=self.model, messages=messages, tools=[*self.chat.tools, schema])

    def withdraw_tool(self) -> bool:
        self._may_offer = False
        return self._offered and not self.chat.tools

    def take(self, reply: Message) -> bool:
        calls = [call for call in reply.tool_calls if self.tool and call.name == self.tool]
        turn = self._add_turn(reply, *map(self._answer, calls))
        only_recalls = 0 < len(calls) == len(reply.tool_calls)
        unseen = range(self.reply_position + (not only_recalls), self._position)
        self.ledger = replace(self.ledger, unseen=(*self.ledger.unseen, *unseen))
        self._rounds += 1
        if memory := self.memory:
            try:
                if (answer := final_answer(turn)) is not None:
                    memory.check_answer(answer)
                if only_recalls:  # Any other turn waits for the agent's results.
                    memory.observe(turn)
                self.events += memory.new_events()
            except Exception as error:
                self._give_up(error)
        return not only_recalls

    def _answer(self, call: ToolCall) -> Message:
        failed = True
        try:
            if self.memory is None:
                raise Refused("Memory is not available.")
            recall = self.memory.recall(*parse_arguments(call.arguments))
            text, failed = result_text(recall), isinstance(recall, Failure)
        except Exception as error:
            text = self._record_failure("recall", error)
        return Message("tool", text, call_id=call.id, tool_name=call.name, is_error=failed)

    def _give_up(self, error: Exception) -> None:
        self._record_failure("memory", error)
        self.memory, self.tool, self._offered = None, "", False

    def _record_failure(self, stage: str, error: Exception) -> str:
        reason = str(error)
        if not isinstance(error, Refused):
            log.error("Memory failed in the gateway", exc_info=error)
            reason = f"Memory failed with {type(error).__name__}. The server's log has the details."
        self.events.append(Failure(turn=len(self.turns), stage=stage, reason=reason))
        return reason
