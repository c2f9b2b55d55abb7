"""State-adaptive memory: past the trigger, turns leave as pages and their cues stay."""

from memory.engines.base import Engine
from memory.events import Recall
from memory.history import History
from memory.paging.cues import cue_block, page_out
from memory.paging.intents import Intents
from memory.paging.recall import answer
from memory.paging.tool import result_text
from memory.policies.base import Policy, View
from memory.tokens import MESSAGE_OVERHEAD, first_lines

RECALL_HEADING = "## Recalled"
MIN_RECALL_TOKENS = 20


class Sam(Policy):
    title = "SAM"
    records_events = True

    def __init__(self, history: History, engine: Engine) -> None:
        super().__init__(history, engine)
        self._intents = Intents(history)
        self._cue_cache = (0, "", 0)

    def view(self, room: int) -> View:
        history, settings = self.history, self.settings
        if self._cues()[1] + history.tokens(history.first_unpaged) > settings.trigger_tokens:
            page_out(history, self.engine, self._first_of_tail())
        head, head_tokens = self._cues()
        floor = self.floor(history.first_unpaged)
        if head_tokens > room:
            return self.latest(room, floor)
        if not (history.pages and settings.generated_recalls and settings.recall != "off"):
            return self.latest(room, floor, head)
        tail_tokens = history.tokens(history.first_unpaged) or settings.tail_tokens // 2
        return self.latest(room, floor, head, self._recalled(room - head_tokens - tail_tokens))

    def _cues(self) -> tuple[str, int]:
        """The cues and their size. They count toward the trigger, so they get only part of it."""
        history, settings = self.history, self.settings
        if self._cue_cache[0] != len(history.pages):
            allowed = (settings.trigger_tokens - settings.tail_tokens) // 3 - MESSAGE_OVERHEAD
            cues = cue_block(history.pages, allowed, history.count)
            self._cue_cache = (len(history.pages), cues, self.note_tokens(cues))
        return self._cue_cache[1:]

    def _first_of_tail(self) -> int:
        history, settings = self.history, self.settings
        first = history.first_fitting(settings.tail_tokens, history.first_unpaged)
        latest = history.next_turn - 1
        if history.tokens(latest) <= (settings.trigger_tokens + settings.tail_tokens) // 2:
            return min(first, latest) if settings.tail_tokens else first
        return first

    def _recalled(self, room: int) -> str:
        """The generated recall. It stays until there are new pages, it no longer fits, or the
        latest turn names something on a page that it did not cover."""
        history = self.history
        standing = history.recall if history.recall and history.recall.generated else None
        if standing and standing.turn >= history.pages[-1].turn:
            note = _note(standing)
            fits = self.note_tokens(note) <= room
            is_new = standing.turn == history.next_turn
            if fits and (is_new or not self._intents.leads_back(standing)):
                return note
        allowed = min(room - self.note_tokens(RECALL_HEADING) - 2, self.settings.recall_tokens)
        if allowed < MIN_RECALL_TOKENS:
            return ""
        kept = history.turns[history.first_unpaged :]
        question = self._intents.question(kept, self._cues()[0], allowed)
        if question is None:
            return ""
        recall = answer(history, self.engine, question)
        if not isinstance(recall, Recall):
            history.record(recall)
            return ""
        if recall.text or recall.calls:
            history.record(recall)
        return first_lines(_note(recall), room - MESSAGE_OVERHEAD, history.count)


def _note(recall: Recall) -> str:
    return f"{RECALL_HEADING}\n{result_text(recall)}" if recall.text else ""
