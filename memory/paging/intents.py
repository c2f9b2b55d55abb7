"""Intents for a recorded agent, which never had the memory tool to call.

There is one only when the agent is about to need an exact thing that has left its view, and that
nothing has changed since. A mere mention is no such occasion.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from memory.events import Recall
from memory.paging.code_index import CodeIndex
from memory.paging.occasions import InView, Occasion
from memory.paging.recall import RecallQuery
from memory.paging.record_index import RecordIndex
from memory.state.history import History
from memory.state.pages import RawPage
from memory.state.requests import RecallSource

REST_TURNS = 4
"""How long the same source is not recalled again, once its recall has left the view."""
MAX_SLICES = 20


class Intents:
    """Forms an intent from the latest turn, and chooses pages for it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._indexes = (RecordIndex(), CodeIndex())
        self._turns_read = 0

    def question(self, cues: str, max_tokens: int, standing: Recall | None) -> RecallQuery | None:
        """What to recall now, or None if the latest turn gives no occasion."""
        history = self._history
        for turn in history.turns[self._turns_read :]:
            for index in self._indexes:
                index.add(turn)
        self._turns_read = history.next_turn
        view = InView(history, cues, standing.text if standing else "")
        for intent, sources in self._occasions(view):
            if not self._was_recalled(sources, standing):
                numbers = sorted({self._page_of(source) for source in sources})
                pages = [RawPage.of(history.pages[n - 1], history.turns) for n in numbers]
                return RecallQuery(intent, pages, max_tokens, sources=sources)
        return None

    def _occasions(self, view: InView) -> Iterator[Occasion]:
        for index in self._indexes:
            yield from index.occasions(view)

    def _was_recalled(self, sources: Sequence[RecallSource], standing: Recall | None) -> bool:
        history = self._history
        recent = history.recall and history.next_turn - history.recall.turn < REST_TURNS
        last = standing or (history.recall if recent else None)
        return last is not None and sources[-1].step.turn in last.cites

    def _page_of(self, source: RecallSource) -> int:
        """Of an oversized turn's pages, the first that holds the source's name."""
        history, turn = self._history, source.step.turn
        first = bisect_left(history.pages, turn, key=lambda page: page.last_turn)
        slices = (p for p in history.pages[first : first + MAX_SLICES] if p.first_turn == turn)
        holders = (p for p in slices if p.span and source.name in RawPage.of(p, history.turns).text)
        return next(holders, history.pages[first]).number
