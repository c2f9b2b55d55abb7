"""Intents for a recorded agent, which never had the memory tool to call."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from math import log

from memory.events import Recall
from memory.history import History
from memory.paging.pages import RawPage
from memory.paging.recall import Question
from memory.paging.tool import MAX_PAGES
from memory.prose import excerpt, heard, listed, said, thought
from memory.relevance import words
from memory.transcript import Message, Turn
from memory.values import identifiers, leaves, parse_json

MAX_NAMED_VALUES = 3
LOOK_BACK_TURNS = 4
MIN_REQUEST_WORDS = 4
MAX_FIELD_LENGTH = 120
SHORT_TASK = 1_000
REQUEST_LENGTH = 160
LATEST_HOLDERS = 12
"""A term leads to this many pages at most, so that a lookup costs the same in any run."""


_HEADLINE = re.compile(r"(?m)^Page \d.*")
"""It names values without saying what they are, so they do not count as in view."""
_UNNAMEABLE = re.compile(r": |^[^a-zA-Z]*$|^\d+[a-z]+$|^[^/]{40}|.{70}|\.(?:com|org|net)\b")


class Intents:
    """Forms an intent from the latest turns, and chooses pages for it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._values: dict[int, dict[str, None]] = {}
        self._page_values: list[frozenset[str]] = []
        self._holders: defaultdict[str, list[int]] = defaultdict(list)

    def values_of(self, turn: Turn) -> dict[str, None]:
        """A turn's distinct values, in order."""
        whole = turn is self._history.turns[turn.number]
        if whole and turn.number in self._values:
            return self._values[turn.number]
        values = dict.fromkeys(chain.from_iterable(map(_values_in, turn.messages)))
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
        fresh = {value for value in fresh if not _UNNAMEABLE.search(value)}
        return bool(fresh.difference(identifiers(standing.text), *map(self.values_of, earlier[1:])))

    def question(self, kept: Iterable[Turn], cues: str, max_tokens: int) -> Question | None:
        """What to recall now, or None if no page has anything that is out of view."""
        self._index()
        history = self._history
        in_view = set(identifiers(_HEADLINE.sub("", cues))).union(*map(self.values_of, (history.turns[0], *kept)))
        latest = self.values_of(history.turns[-1])
        named = [
            value for value in latest if value in self._holders and not _UNNAMEABLE.search(value)
        ]
        named.sort(key=lambda value: (value.isalpha(), len(self._holders[value])))
        request = self._latest_request()
        scores = self._scores((*named[:50], *words(request.partition("“")[2])))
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
        """What a person last asked for, or the agent last set out to do, in more than a word."""
        turns = self._history.turns
        for turn in turns[: max(len(turns) - 1 - LOOK_BACK_TURNS, 0) : -1]:
            who = "user" if heard(turn) else "agent"
            text = heard(turn) or said(turn) or thought(turn)
            last = excerpt(text.strip().rpartition("\n\n")[2], REQUEST_LENGTH)
            if len(words(last)) >= MIN_REQUEST_WORDS and '": ' not in last:
                return f"The {who} said “{last}”"
        task = heard(turns[0]).strip()
        return (
            f"The task is “{excerpt(task, REQUEST_LENGTH)}”" if 0 < len(task) < SHORT_TASK else ""
        )


def _values_in(message: Message) -> list[str]:
    """A message's identifiers, without JSON's keys, and its short fields as `key: value`."""
    content = parse_json(message.content) or message.content
    pairs = [*leaves([message.reasoning, content, *(c.arguments for c in message.tool_calls)])]
    fields = [f"{key}: {text}" for key, text in pairs if key and len(text) <= MAX_FIELD_LENGTH]
    return identifiers("\n".join(text for _, text in pairs)) + fields


def _worded(named: list[str], request: str) -> str:
    wanted = f"What is known about {listed(named)}?" if named else "What is needed from earlier?"
    return f"{wanted} {request}".strip()
