"""State-adaptive memory: past the trigger, turns leave as pages and their cues stay."""

from memory.events import Recall
from memory.paging.cues import CUT_NOTICE, RECALL_NOTICE, cue_block, page_out, with_notice
from memory.paging.intents import Intents
from memory.paging.recall import answer
from memory.paging.refills import Refills
from memory.paging.tool import result_text
from memory.policies.base import Policy
from memory.state.context import View
from memory.state.history import History
from memory.state.requests import Engine
from memory.text.tokens import MESSAGE_OVERHEAD

RECALL_HEADING = "## Recalled"
MIN_RECALL_TOKENS = 20


class Sam(Policy):
    title = "SAM"

    def __init__(self, history: History, engine: Engine) -> None:
        super().__init__(history, engine)
        self._intents = Intents(history)
        self._refills = Refills(history)
        self._cue_cache = (0, "", 0)

    def view(self, room: int) -> View:
        history, settings = self.history, self.settings
        self._page_if_due()
        head = self._with_notice(self._cues()[0], room)
        head_tokens = self.note_tokens(head)
        floor = self.floor(history.first_unpaged)
        if head_tokens > room:
            return self.latest(room, floor)
        if not (history.pages and settings.generated_recalls and settings.recall != "off"):
            return self.latest(room, floor, head)
        tail_tokens = history.tokens(history.first_unpaged) or settings.tail_tokens // 2
        return self.latest(room, floor, head, self._recalled(room - head_tokens - tail_tokens))

    def skip(self, room: int) -> None:
        if self.settings.fill_window:  # No refill depends on the one before it.
            self._page_if_due()
        else:
            self.view(room)

    def _page_if_due(self) -> None:
        history = self.history
        if self._cues()[1] + history.tokens(history.first_unpaged) > self.settings.trigger_tokens:
            page_out(history, self.engine, self._first_of_tail())

    def _cues(self) -> tuple[str, int]:
        """The cues and their size. They count toward the trigger, so they get only part of it."""
        history, settings = self.history, self.settings
        if self._cue_cache[0] != len(history.pages):
            allowed = (settings.trigger_tokens - settings.tail_tokens) // 3 - MESSAGE_OVERHEAD
            cues = cue_block(history.pages, allowed, history.count)
            self._cue_cache = (len(history.pages), cues, self.note_tokens(cues))
        return self._cue_cache[1:]

    def _with_notice(self, cues: str, room: int) -> str:
        """It does not count toward the trigger, so a replay pages just as the live run did."""
        settings = self.settings
        has_tool = not settings.generated_recalls and settings.recall != "off"
        notice = RECALL_NOTICE if has_tool else CUT_NOTICE
        return with_notice(cues, notice) if self.has_room_for(notice, room) else cues

    def _first_of_tail(self) -> int:
        history, settings = self.history, self.settings
        first = history.first_fitting(settings.tail_tokens, history.first_unpaged)
        latest = history.next_turn - 1
        if history.tokens(latest) <= (settings.trigger_tokens + settings.tail_tokens) // 2:
            return min(first, latest) if settings.tail_tokens else first
        return first

    def _recalled(self, room: int) -> str:
        """The generated recall that is in view."""
        recall = self._standing()
        if not recall or recall.turn < self.history.next_turn:
            recall = self._recall(room, recall) or recall
        text = result_text(recall) if recall and recall.text else ""
        return self.headed(RECALL_HEADING, text, room)

    def _standing(self) -> Recall | None:
        """A recall stays until there are new pages, or another recall. A refill lasts one turn."""
        history, recall = self.history, self.history.recall
        since = history.next_turn if self.settings.fill_window else history.pages[-1].turn
        return recall if recall and recall.generated and recall.turn >= since else None

    def _recall(self, room: int, standing: Recall | None) -> Recall | None:
        history, cues = self.history, self._cues()[0]
        allowed = min(room - self.note_tokens(RECALL_HEADING) - 2, self.settings.recall_tokens)
        if allowed < MIN_RECALL_TOKENS:
            return None
        if self.settings.fill_window:
            question = self._refills.question(cues, allowed)
        else:
            question = self._intents.question(cues, allowed, standing)
        if question is None:
            return None
        outcome = answer(history, self.engine, question)
        if isinstance(outcome, Recall) and not (outcome.text or outcome.calls):
            return None
        history.record(outcome)
        return outcome if isinstance(outcome, Recall) else None
