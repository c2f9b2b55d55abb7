"""Intents for a recorded agent, which never had the memory tool to call."""

from collections import defaultdict
from collections.abc import Iterable
from math import log

from memory.events import Recall
from memory.history import History
from memory.paging.pages import RawPage
from memory.paging.recall import Question
from memory.paging.tool import MAX_PAGES
from memory.relevance import words
from memory.transcript import Turn
from memory.values import identifiers, plain_text

MAX_NAMED_VALUES = 6
REQUEST_LENGTH = 160
LATEST_HOLDERS = 12
"""A term leads to this many pages at most, so that a lookup costs the same in any run."""


class Intents:
    """Forms an intent from the latest turns, and chooses pages for it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._values: dict[int, dict[str, None]] = {}
        self._page_values: list[frozenset[str]] = []
        self._holders: defaultdict[str, list[int]] = defaultdict(list)

    def values_of(self, turn: Turn) -> dict[str, None]:
        """A turn's distinct identifiers, in order."""
        whole = turn is self._history.turns[turn.number]
        if whole and turn.number in self._values:
            return self._values[turn.number]
        values = dict.fromkeys(identifiers("\n".join(map(plain_text, turn.messages))))
        if whole:
            self._values[turn.number] = values
        return values

    def leads_back(self, standing: Recall) -> bool:
        """Whether the latest turn is a person's request, or is first to name a paged value."""
        self._index()
        history = self._history
        *earlier, latest = history.turns[history.first_unpaged - 1 :]
        if any(message.role == "user" and not message.from_harness for message in latest.messages):
            return True
        fresh = self.values_of(latest).keys() & self._holders.keys()
        return bool(fresh.difference(identifiers(standing.text), *map(self.values_of, earlier[1:])))

    def question(self, kept: Iterable[Turn], cues: str, max_tokens: int) -> Question | None:
        """What to recall now, or None if no page has anything that is out of view."""
        self._index()
        history = self._history
        in_view = set(identifiers(cues)).union(*map(self.values_of, (history.turns[0], *kept)))
        latest = self.values_of(history.turns[-1])
        named = [value for value in latest if value in self._holders]
        named.sort(key=lambda value: (value.isdigit(), len(self._holders[value])))
        request = self._latest_request()
        scores = self._scores((*named[:50], *words(request)))
        total = len(history.pages)
        for age in range(min(total, LATEST_HOLDERS)):
            scores[total - age] += 2 / (1 + age)
        missing = {number: len(self._page_values[number - 1] - in_view) for number in scores}
        useful = [number for number in scores if missing[number]]
        useful.sort(key=lambda number: -(scores[number] + 1) * log(1 + missing[number]))
        if not useful:
            return None
        pages = [
            RawPage.of(history.pages[n - 1], history.turns) for n in sorted(useful[:MAX_PAGES])
        ]
        return Question(_worded(named[:MAX_NAMED_VALUES], request), pages, max_tokens, in_view)

    def _scores(self, terms: Iterable[str]) -> defaultdict[int, float]:
        scores: defaultdict[int, float] = defaultdict(float)
        for term in terms:
            holders = self._holders.get(term, ())
            for number in holders[-LATEST_HOLDERS:]:
                scores[number] += 1 / len(holders)
        return scores

    def _index(self) -> None:
        history = self._history
        for page in history.pages[len(self._page_values) :]:
            raw = RawPage.of(page, history.turns)
            parts = [identifiers(raw.text)] if page.span else map(self.values_of, raw.turns)
            values = frozenset().union(*parts)
            self._page_values.append(values)
            for term in values.union(words(page.cue)):
                self._holders[term].append(page.number)

    def _latest_request(self) -> str:
        """What a person last asked for, or else what the agent last said that it was doing."""
        for turn in self._history.turns[:-4:-1]:
            for message in reversed(turn.messages):
                if message.role == "user" and not message.from_harness:
                    return _shortened(message.content)
            if turn.number and turn.messages and (said := turn.messages[0].content.strip()):
                return _shortened(said)
        asked = [m.content for m in self._history.turns[0].messages if m.role == "user"]
        return _shortened(asked[-1]) if asked else ""


def _shortened(text: str) -> str:
    text = " ".join(text[: REQUEST_LENGTH * 4].split())
    return text if len(text) <= REQUEST_LENGTH else text[:REQUEST_LENGTH].rpartition(" ")[0] + "…"


def _worded(named: list[str], request: str) -> str:
    about = f" about {', '.join(named)}" if named else ""
    return f"What is known{about}" + (f" that bears on: “{request}”" if request else "?")
