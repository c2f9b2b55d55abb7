"""Applies memory's context to the agent's own messages.

Whatever stays in view is sent as the agent wrote it, with its images, signatures and cache markers.
A reply that the agent did not get whole is sent as the provider wrote it.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memory.files.json_values import joined
from memory.state.context import Context
from memory.transcript import Message, Turn
from studio.gateway.protocol.history import Ledger, ModelExchange
from studio.gateway.protocol.interface import Entry
from studio.gateway.protocol.request import AgentRequest, short_hash

NO_EXCHANGE = ModelExchange()


class Rewritten(NamedTuple):
    entries: list[Entry]
    edits: str
    """For the `ModelExchange` of the reply to come."""


@dataclass
class _Outgoing:
    entry: Entry
    role: str
    position: int | None = None
    index: int | None = None
    """Its place in the agent's request."""
    edit: str = ""
    """Describes what the gateway did to it."""


def rewrite(
    request: AgentRequest, ledger: Ledger, turns: Sequence[Turn], context: Context | None, tool: str
) -> Rewritten:
    """The history to send beside the memory tool of this name. Without a context, the agent's."""
    history = _History(request, ledger, turns)
    if context is None:
        history.outgoing = [history.own(index) for index in range(len(ledger.held))]
    else:
        history.show(context.opening)
        history.note(context.view.head)
        for turn in context.view.turns:
            history.show(turn)
        history.catch_up(None)
        history.note(joined(context.view.foot, context.reminder))
    if request.protocol.signs_history:
        return history.with_valid_thinking(tool)
    return Rewritten([each.entry for each in history.outgoing], "")


class _History:
    def __init__(self, request: AgentRequest, ledger: Ledger, turns: Sequence[Turn]) -> None:
        self.outgoing: list[_Outgoing] = []
        self._request, self._protocol = request, request.protocol
        self._ledger, self._turns = ledger, turns
        self._unseen = set(ledger.unseen)
        self._last_turn = -1
        self._indexes: dict[int | None, int] = {}
        self._standing: deque[tuple[int, int]] = deque()
        """Entries that no policy rules over, each with the position that it comes after."""
        after = -1
        for index, held in enumerate(ledger.held[: len(request.entries)]):
            after = after if held.position is None else held.position
            if held.position is None or self._protocol.defines_tools(request.entries[index]):
                self._standing.append((after, index))
            else:
                self._indexes[held.position] = index

    def own(self, index: int) -> _Outgoing:
        request, position = self._request, self._ledger.held[index].position
        return _Outgoing(request.entries[index], request.roles[index], position, index)

    def catch_up(self, position: int | None) -> None:
        while self._standing and (position is None or self._standing[0][0] < position):
            self.outgoing.append(self.own(self._standing.popleft()[1]))

    def show(self, turn: Turn) -> None:
        follows_on, self._last_turn = turn.number == self._last_turn + 1, turn.number
        whole = {message.source_step: message for message in self._turns[turn.number].messages}
        exchange = self._exchange(turn.source_step) if turn.number else NO_EXCHANGE
        if follows_on:
            self.note(exchange.reminder)
        for message in _in_order_of_calls(turn) if exchange.reply else turn.messages:
            step = message.source_step
            if step is not None:
                self.catch_up(step)
            if (original := exchange.reply) and step == turn.source_step:
                if step not in self._indexes and step not in self._unseen:
                    exchange = NO_EXCHANGE  # The agent has dropped it, so its recalls go too.
                    continue
                index = self._indexes.get(step)
                added = _Outgoing(original, "assistant", step, index, "as it came")
            elif step in self._indexes:
                added = self.own(self._indexes[step])
            elif exchange.reply and step in self._unseen:
                added = _Outgoing(self._protocol.result(message), "tool", step, edit="recall")
            else:
                continue
            if message != whole[step]:
                added.entry = self._protocol.shortened(added.entry, message, whole[step])
                added.edit += message.text
            self.outgoing.append(added)
        self.catch_up(max(step or 0 for step in whole) + 1 if whole else 0)

    def note(self, note: str) -> None:
        """Add memory's words to the last result or user's message.

        A message of their own would not do. After a result, it makes the templates of Qwen3 and
        GLM drop the agent's earlier reasoning; after a user's, some templates refuse it.
        """
        if not note:
            return
        last = next((each for each in reversed(self.outgoing) if each.role != "system"), None)
        if last and last.role != "assistant":
            last.entry = self._protocol.with_note(last.entry, note)
            last.edit += note
        else:
            self.outgoing.append(_Outgoing([{"role": "user", "content": note}], "user", edit=note))

    def with_valid_thinking(self, tool: str) -> Rewritten:
        """Drop the thinking that was written after a different history, which would be refused.

        `edits` is a running hash of what the gateway has changed so far: its tool, a gap where
        turns were paged, a note. Each reply was stored with the value that it was written under.
        A page changes that for the turns that stay, and nothing else does until the next page.
        """
        entries, edits, expected = [], tool, 0
        for each in self.outgoing:
            if each.index is not None:
                if each.index != expected:
                    edits = short_hash((edits, "gap before", each.position))
                expected = each.index + 1
            entry, edit = each.entry, each.edit
            if each.role == "assistant" and self._exchange(each.position).edits != edits:
                entry = self._protocol.without_thinking(entry)
                edit += "" if entry is each.entry else "without thinking"
            if edit:
                edits = short_hash((edits, each.position, edit))
            entries.append(entry)
        return Rewritten(entries, edits)

    def _exchange(self, position: int | None) -> ModelExchange:
        return self._ledger.exchanges.get(-1 if position is None else position, NO_EXCHANGE)


def _in_order_of_calls(turn: Turn) -> list[Message]:
    """Memory answers before the agent's tools do, but Gemini pairs results with calls by order."""
    order = {call.id: number for number, call in enumerate(turn.tool_calls)}
    reply, *others = turn.messages
    return [reply, *sorted(others, key=lambda message: order.get(message.call_id, len(order)))]
