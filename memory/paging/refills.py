"""Recalls for a comparison of policies, where each must spend its whole budget."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from math import log

from memory.paging.occasions import quoting
from memory.paging.recall import RecallQuery
from memory.paging.tool import MAX_PAGES
from memory.state.history import History
from memory.state.pages import RawPage
from memory.text.identity_cache import IdentityCache
from memory.text.prose import heard, listed, said, thought
from memory.text.relevance import words
from memory.text.values import identifiers, leaves, parse_json
from memory.transcript import Message, Turn

MAX_NAMED = 3
MAX_LEADS = 50
LOOK_BACK_TURNS = 4
MIN_REQUEST_WORDS = 4
MAX_FIELD_LENGTH = 120
LATEST_HOLDERS = 12
"""A term leads to this many pages at most, so that a lookup costs the same in any run."""

_UNNAMEABLE = re.compile(
    r": |^[^a-zA-Z]*$|^\d+-?[a-z]+$|^0x|^[\da-f]{4,}$|^[^/]{40}|.{70}|\.(?:com|org|net)\b"
)
_HEADLINE = re.compile(r"(?m)^Page \d.*")
"""It names values without saying what they are, so they do not count as in view."""


class Refills:
    """Before every turn, asks for whatever is out of view, nearest to the work in hand first."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._values = IdentityCache(_values_in, capacity=4_096)
        self._page_values: list[frozenset[str]] = []
        self._holders: defaultdict[str, list[int]] = defaultdict(list)

    def question(self, cues: str, max_tokens: int) -> RecallQuery | None:
        """What to recall now, or None if no page has anything that is out of view."""
        self._index()
        history = self._history
        kept = (history.turns[0], *history.turns[history.first_unpaged :])
        # A value that only the agent has repeated is in view without its source.
        given = (self._values(m) for turn in kept for m in turn.messages if m.role != "assistant")
        known = set(identifiers(_HEADLINE.sub("", cues))).union(*given)
        latest = dict.fromkeys(self._values_of(history.turns[-1]))
        named = [each for each in latest if each in self._holders and not _UNNAMEABLE.search(each)]
        named.sort(key=lambda value: (value.isalpha(), len(self._holders[value])))
        request = self._latest_request()
        scores = self._scores((*named[:MAX_LEADS], *words(request.partition("“")[2])))
        missing = {number: len(self._page_values[number - 1] - known) for number in scores}
        useful = [number for number in scores if missing[number]]
        useful.sort(key=lambda number: -(scores[number] + 1) * log(1 + missing[number]))
        if not useful:
            return None
        about = f", above all about {listed(named[:MAX_NAMED])}" if named else ""
        intent = f"What has left the context that may be needed{about}? {request}".strip()
        chosen = (history.pages[number - 1] for number in sorted(useful[:MAX_PAGES]))
        pages = [RawPage.of(page, history.turns) for page in chosen]
        return RecallQuery(intent, pages, max_tokens, known=known)

    def _values_of(self, turn: Turn) -> Iterator[str]:
        return chain.from_iterable(map(self._values, turn.messages))

    def _scores(self, terms: Iterable[str]) -> defaultdict[int, float]:
        """Pages score for the rare terms that they hold, and for being recent."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in terms:
            holders = self._holders.get(term, ())
            for number in holders[-LATEST_HOLDERS:]:
                scores[number] += 1 / len(holders)
        total = len(self._page_values)
        for age in range(min(total, LATEST_HOLDERS)):
            scores[total - age] += 2 / (1 + age)
        return scores

    def _index(self) -> None:
        history = self._history
        for page in history.pages[len(self._page_values) :]:
            raw = RawPage.of(page, history.turns)
            parts = [identifiers(raw.text)] if page.span else map(self._values_of, raw.turns)
            values = frozenset().union(*parts)
            self._page_values.append(values)
            for term in values.union(words(page.cue)):
                self._holders[term].append(page.number)

    def _latest_request(self) -> str:
        """What a person last asked for, or the agent last set out to do, in more than a word."""
        for turn in reversed(self._history.turns[-LOOK_BACK_TURNS:]):
            text = heard(turn) or said(turn) or thought(turn)
            last = text.strip().rpartition("\n\n")[2]
            if len(words(last)) >= MIN_REQUEST_WORDS and '": ' not in last:
                return quoting("The user" if heard(turn) else "The agent", last)
        return ""


def _values_in(message: Message) -> list[str]:
    """A message's identifiers, without JSON's keys, and its short fields as `key: value`."""
    content = parse_json(message.content) or message.content
    pairs = [*leaves([message.reasoning, content, *(c.arguments for c in message.tool_calls)])]
    fields = [f"{key}: {text}" for key, text in pairs if key and len(text) <= MAX_FIELD_LENGTH]
    return identifiers("\n".join(text for _, text in pairs)) + fields
