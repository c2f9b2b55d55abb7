"""What happens to one request of an agent's: it is only recorded, or it is steered by memory."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from memory.core import Memory
from memory.errors import Refused
from memory.events import AnyEvent, Failure
from memory.files.json_values import Json, at, first, usage_of
from memory.paging.blockers import final_answer
from memory.paging.tool import TOOL_NAME, TOOL_SCHEMA, parse_arguments, result_text
from memory.state.context import Context
from memory.text.storable import storable_value
from memory.transcript import Message, ToolCall, Turn
from studio.gateway.protocol.history import Held, Ledger, ModelExchange
from studio.gateway.protocol.interface import ApiProtocol
from studio.gateway.protocol.request import AgentRequest, meaning_of
from studio.gateway.protocol.rewriting import NO_EXCHANGE, rewrite
from studio.gateway.protocol.samples import ReplySample

MAX_RECALL_ROUNDS = 4
SPARE_TOOL_NAME = "recall_memory"
log = logging.getLogger(__name__)


def reply_of(protocol: ApiProtocol, completion: Json) -> Message:
    reply = protocol.read(storable_value(protocol.reply(completion)))
    return replace(reply, usage=usage_of(completion.get("usage")))


class Recorder:
    """Passes the request on as it is, and gathers what is to be stored."""

    tool = ""
    """The name of the memory tool, whose calls the agent must not see."""
    memory: Memory | None = None

    def __init__(self, request: AgentRequest, model: str, turns: Sequence[Turn], ledger: Ledger):
        self.request, self.model, self.turns, self.ledger = request, model, list(turns), ledger
        self._first_turn = len(turns)
        self._position = self._reply_position = sum(len(turn.messages) for turn in turns)
        self._events: list[AnyEvent] = []
        self._context_sizes: dict[int, int] = {}
        self._added = Ledger()

    def body(self) -> bytes:
        """What to send to the model now."""
        return self.request.body(self.model)

    def holds(self, tool: str | None) -> bool:
        """Whether a stream stops at a call to this tool, or with None at any other part of it,
        until `take` has seen the whole reply."""
        return False

    def take(self, reply: Message, completion: Json) -> bool:
        """Take in a whole reply. False keeps it from the agent, and has the model asked again."""
        self._add_turn(reply)
        return True

    def mend(self, refusal: bytes) -> bool:
        """The server refused the request. True if we may be why, and the next `body` differs."""
        return False

    def sample(self, given: Json, delivered: bool) -> ReplySample:
        """All that the request adds to the run, once the agent is `given` its completion."""
        meaning = meaning_of(reply_of(self.request.protocol, given))
        return ReplySample(
            digest=self.request.digest,
            idempotency_key=self.request.idempotency_key,
            completion=storable_value(given),
            delivered=delivered,
            messages=tuple(m for turn in self.turns[self._first_turn :] for m in turn.messages),
            events=tuple(self._events),
            context_sizes=self._context_sizes,
            ledger=replace(
                self._added, held=(Held("", meaning, self._reply_position, "assistant"),)
            ),
        )

    def _add_turn(self, reply: Message, *results: Message) -> Turn:
        self._reply_position, now = self._position, datetime.now(UTC)
        messages = tuple(
            replace(message, source_step=position, timestamp=now)
            for position, message in enumerate((reply, *results), self._position)
        )
        self._position += len(messages)
        self.turns.append(Turn(len(self.turns), messages))
        return self.turns[-1]


class Steerer(Recorder):
    """Gives the model memory's context and tool. If memory fails, it is a plain recorder."""

    def __init__(
        self,
        request: AgentRequest,
        model: str,
        turns: Sequence[Turn],
        ledger: Ledger,
        restore: Callable[[], Memory],
    ) -> None:
        super().__init__(request, model, turns, ledger)
        self._rounds = 0
        self._offered = False
        self._may_offer = request.fields.get("n") in (None, 1)
        self._exchange = NO_EXCHANGE
        self._to_answer = list(turns[-1:]) if len(turns) > 1 else []
        try:
            self.memory = restore()
        except Exception as error:
            self._give_up(error)
        else:
            names = (
                at(first(tool, "function", "custom") or tool, "name") for tool in request.tools
            )
            settings = self.memory.settings
            if settings.recall != "off" and settings.policy == "sam":
                self.tool = SPARE_TOOL_NAME if TOOL_NAME in names else TOOL_NAME

    def body(self) -> bytes:
        if self.memory:
            try:
                return self._steered_body(self.memory)
            except Exception as error:
                self._give_up(error)
        entries, edits = rewrite(self.request, self.ledger, self.turns, None, "")
        self._exchange = ModelExchange(edits=edits)
        return self.request.body(self.model, entries)

    def _steered_body(self, memory: Memory) -> bytes:
        if self._rounds > MAX_RECALL_ROUNDS:
            raise Refused(f"The model called only memory {self._rounds} times in a row.")
        context = self._with_turn_to_answer(memory.prepare())
        self._events += context.events
        self._context_sizes[len(self.turns)] = context.tokens
        self._forget_exchanges_outside(context)
        # An agent without tools may have a server without them, so it waits for the first page.
        useful = bool(self.tool and (self.request.tools or memory.history.pages))
        self._offered = useful and self._may_offer and self._rounds < MAX_RECALL_ROUNDS
        tool = self.tool if self._offered else ""
        ledger = self.ledger.then(self._added)
        entries, edits = rewrite(self.request, ledger, self.turns, context, tool)
        # Where the history is signed, taking a reminder out again would void the reply's thinking.
        reminder = context.reminder if self.request.protocol.signs_history else ""
        self._exchange = ModelExchange(reminder=reminder, edits=edits)
        function = TOOL_SCHEMA["function"] | {"name": tool} if tool else None
        return self.request.body(self.model, entries, function)

    def _with_turn_to_answer(self, context: Context) -> Context:
        """What the agent has just sent stays in view, even if a recall brings on a page."""
        view, asked = context.view, self._first_turn - 1
        if shown := [turn for turn in view.turns if turn.number == asked]:
            self._to_answer = shown
            return context
        turns = sorted([*self._to_answer, *view.turns], key=lambda turn: turn.number)
        return dataclasses.replace(context, view=view._replace(turns=turns))

    def _forget_exchanges_outside(self, context: Context) -> None:
        """The ledger is written at every request, so it keeps no text that has left the view."""
        shown = {turn.source_step for turn in context.view.turns}
        exchanges = {
            position: exchange if position in shown else ModelExchange(edits=exchange.edits)
            for position, exchange in self.ledger.exchanges.items()
            if position in shown or exchange.edits
        }
        self.ledger = replace(self.ledger, exchanges=exchanges)

    def holds(self, tool: str | None) -> bool:
        # Words cannot be taken back, and any words may turn out to be the final answer.
        if self.memory and self.memory.may_hold_back:
            return True
        # A server may send a call's name after its id.
        return bool(self.tool) and tool in (self.tool, "")

    def mend(self, refusal: bytes) -> bool:
        if (
            self.request.protocol.signs_history
            and b"thinking" in refusal
            and b"signature" in refusal
        ):
            # A run that branched off another holds thinking whose history it has no record of.
            known = self.ledger.exchanges
            void = {
                held.position: replace(known.get(held.position, NO_EXCHANGE), edits="refused")
                for held in self.ledger.held
                if held.role == "assistant" and held.position is not None
            }
            self.ledger = replace(self.ledger, exchanges=known | void)
            return bool(void)
        if b"tool" in refusal and self._offered and not self.request.tools:
            # The server refuses tools, and the memory tool was the only one sent.
            self._may_offer = False
            return True
        return False

    def take(self, reply: Message, completion: Json) -> bool:
        if self._holds_back(reply):
            return False
        calls = [call for call in reply.tool_calls if self.tool and call.name == self.tool]
        turn = self._add_turn(reply, *map(self._answer, calls))
        only_recalls = 0 < len(calls) == len(reply.tool_calls)
        exchange = self._exchange
        if calls or self._rounds:  # A stream runs the words of all rounds together.
            original = storable_value(self.request.protocol.reply(completion))
            exchange = replace(exchange, reply=original)
        added = Ledger(
            unseen=tuple(range(self._reply_position + (not only_recalls), self._position)),
            exchanges={} if exchange == NO_EXCHANGE else {self._reply_position: exchange},
        )
        self._added = self._added.then(added)
        self._rounds += 1
        if memory := self.memory:
            try:
                if (answer := final_answer(turn)) is not None:
                    memory.check_answer(answer)
                if only_recalls:  # Any other turn waits for the agent's results.
                    memory.observe(turn)
                self._events += memory.new_events()
            except Exception as error:
                self._give_up(error)
        return not only_recalls

    def _holds_back(self, reply: Message) -> bool:
        try:
            return self.memory is not None and self.memory.holds_back(reply)
        except Exception as error:
            tool = self.tool  # The model was offered it, so the reply may call it.
            self._give_up(error)
            self.tool = tool
            return False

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
        self._events.append(Failure(turn=len(self.turns), stage=stage, reason=reason))
        return reason
