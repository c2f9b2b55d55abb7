"""The policies that SAM is measured against."""

from msgspec.structs import replace

from memory.events import Compaction
from memory.policies.base import Policy
from memory.policies.shorten import shorten_turn
from memory.state.context import View
from memory.state.history import History
from memory.state.requests import Engine, EngineError
from memory.text.tokens import first_lines, turn_tokens
from memory.transcript import Turn

DISCARDED = "[discarded]"
DROPPED_NOTICE = (
    "Older turns were removed to save room. What is missing here may still be unsettled."
)
SUMMARY_HEADING = "## Summary of earlier turns"


class KeepAll(Policy):
    """No management, and so no budget: this is the one context that can outgrow the window."""

    title = "No management"

    def view(self, room: int) -> View:
        return View(self.history.turns[1:], self.history.tokens(1))


class RecentK(Policy):
    """Once the context outgrows its budget, only the last k turns stay, and a notice says so."""

    title = "Recent turns"

    def view(self, room: int) -> View:
        history, keep, room = self.history, self.settings.keep_turns, self.budget(room)
        if history.tokens(1) <= room:
            return self.latest(room)
        floor = max(history.next_turn - keep, 1) if keep else 1
        return self.latest(
            room, floor, DROPPED_NOTICE if self.has_room_for(DROPPED_NOTICE, room) else ""
        )


class DiscardTool(Policy):
    """Discard tool results, oldest first. If the rest is still too long, the oldest turns go."""

    title = "Discard tool results"

    def __init__(self, history: History, engine: Engine) -> None:
        super().__init__(history, engine)
        self._bare: list[tuple[Turn, int]] = []

    def view(self, room: int) -> View:
        history, room = self.history, self.budget(room)
        for turn in history.turns[len(self._bare) :]:
            bare = _without_results(turn)
            self._bare.append((bare, turn_tokens(bare, history.count)))
        latest = history.next_turn - 1
        if not latest or history.tokens(latest) > room:
            return self.latest(room)
        first, used = latest, history.tokens(latest)
        while first > 1 and used + self._bare[first - 1][1] <= room:
            first -= 1
            used += self._bare[first][1]
        turns = [bare for bare, _ in self._bare[first:latest]] + [history.turns[latest]]
        for number in reversed(range(first, latest)):
            whole, bare_size = history.turns[number], self._bare[number][1]
            extra = history.tokens(number, number + 1) - bare_size
            if used + extra > room:
                if short := shorten_turn(whole, room - used + bare_size, history.count):
                    turns[number - first] = short
                    used += turn_tokens(short, history.count) - bare_size
                break
            turns[number - first] = whole
            used += extra
        return View(turns, used)


def _without_results(turn: Turn) -> Turn:
    messages = tuple(
        replace(message, content=DISCARDED)
        if message.role == "tool" and len(message.content) > len(DISCARDED)
        else message
        for message in turn.messages
    )
    return turn if messages == turn.messages else Turn(turn.number, messages)


class RollingSummary(Policy):
    title = "Rolling summary"

    def view(self, room: int) -> View:
        history = self.history
        self.skip(room)
        head = self.headed(SUMMARY_HEADING, self._summary(), room * 2 // 3)
        return self.latest(room, self.floor(history.first_unsummarised), head)

    def skip(self, room: int) -> None:
        if self._size() > self.settings.trigger_tokens:
            self._compact()

    def _summary(self) -> str:
        return self.history.compaction.summary if self.history.compaction else ""

    def _size(self) -> int:
        history = self.history
        return self.note_tokens(self._summary()) + history.tokens(history.first_unsummarised)

    def _compact(self) -> None:
        history = self.history
        request = history.summary_request()
        if not request.turns:
            return
        try:
            answer = self.engine.summary(request)
        except EngineError as error:
            history.record_failure("summary", error)
            return
        summary = first_lines(answer.text, request.max_tokens, history.count)
        last = request.turns[-1].number
        history.record(
            Compaction(
                turn=history.next_turn,
                first_turn=1,
                last_turn=last,
                summary=summary,
                tokens_before=self._size(),
                tokens_after=self.note_tokens(summary) + history.tokens(last + 1),
                cites=history.cited(answer.cites),
                calls=answer.calls,
            )
        )
