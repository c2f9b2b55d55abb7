"""Intents for a recorded agent, which never had the memory tool to call.

There is one only on an occasion: someone speaks of a value, a definition or a file whose source is
on a page, or a person asks for something that a page speaks to.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from memory.events import Recall
from memory.paging.code_index import CodeIndex, first_fresh
from memory.paging.recall import RecallQuery
from memory.state.history import History
from memory.state.pages import RawPage
from memory.text.code import code_shown, definitions, is_file
from memory.text.identity_cache import IdentityCache
from memory.text.prose import excerpt, heard, listed, names, said, sentence_at, thought
from memory.text.relevance import topic_words, vocabulary, words
from memory.text.steps import steps_of
from memory.text.values import holds, identifiers, is_identifier, occurrences
from memory.transcript import Turn

MAX_NAMED = 3
MAX_CANDIDATES = 12
MOST_WORDS = 50_000
"""Past this, an oversized turn's pages are scanned, as their index would dwarf their text."""
PAGES_READ = 3
REST_TURNS = 4
"""How long a recall stands before the agent's words can bring another. A person's always can."""
MAX_REMARK = 1_500
"""A longer message is a report or a web page, and what it names is not the work in hand."""
QUOTE_LENGTH = 160
SHORT_OUTPUT = 2_000
LATEST_HOLDERS = 12
"""A term leads to this many pages at most, so that a lookup costs the same in any run."""

UNNAMEABLE = re.compile(
    r": |^[^a-zA-Z]*$|^\d+-?[a-z]+$|^0x|^[\da-f]{4,}$|^[^/]{40}|.{70}|\.(?:com|org|net)\b"
)
_ABBREVIATION = re.compile(r"[A-Z]{3,5}|\d+ ?[AP]M")
_ASKING = re.compile(
    r"(?i)\b(?:like to|want|need|prefer|can (?:you|i|we)|could|please|let's|what|which|how|use)\b"
    r"|[?？]|请"
)
_ID_KEY = re.compile(r'"([a-z_]+)_(?:id|number)": ?"#?$')
_CODE_SPAN = re.compile(r"`([A-Za-z]{6,40})(?:\(\))?`")
_NUMBERED = re.compile(r"\d{4}")
_LIST_ITEM = re.compile(r"(?m)^(?:\d\d?\.|[-#* ])")
_OWNING = re.compile(r"(?i)\b(?:my|wrote|added|created|changed|updated|modif(?:ied|ying))\b")
"""An agent that speaks so of a file knows where it came from."""
_SENTENCE = re.compile(r"[^.!?\n。！？]{1,300}[.!?。！？]?")


class Mention(NamedTuple):
    described: str
    quote: str
    """Who spoke of it, and in what sentence."""
    pages: list[int]
    """The most telling first."""


def quoting(who: str, sentence: str) -> str:
    return f"{who} said “{excerpt(sentence.replace('**', ''), QUOTE_LENGTH)}”"


class Intents:
    """Forms an intent from the latest turn, and chooses pages for it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._texts: list[str] = []
        self._code = CodeIndex(history)
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        self._unindexed: list[int] = []
        self._given_in: IdentityCache[Turn, list[str]] = IdentityCache(
            lambda turn: list(_given_in(turn)), capacity=4
        )

    def question(self, cues: str, max_tokens: int, standing: Recall | None) -> RecallQuery | None:
        """What to recall now, or None if the latest turn gives no occasion."""
        history = self._history
        latest, last_recall = history.turns[-1], history.recall
        resting = last_recall is not None and history.next_turn - last_recall.turn < REST_TURNS
        remarks = [("The user", heard(latest)), *([] if resting else _own_remarks(latest))]
        if not (remarks := [(who, text) for who, text in remarks if 0 < len(text) <= MAX_REMARK]):
            return None
        self._index()
        recalled = f"{standing.intent}\n{standing.text}" if standing else ""
        sources = [recalled, *self._sources_in_view()]
        if mentions := self._mentions(_meant(remarks) if heard(latest) else remarks, sources):
            things = listed([mention.described for mention in mentions])
            intent = f"What do earlier turns say about {things}? {mentions[0].quote}"
            numbers = list(filter(None, chain(*zip_longest(*(each.pages for each in mentions)))))
        elif request := self._request(heard(latest)):
            sentence, numbers = request
            intent = f"What do earlier turns hold for this request? {quoting('The user', sentence)}"
        else:
            return None
        chosen = sorted(list(dict.fromkeys(numbers))[:PAGES_READ])
        pages = [RawPage.of(history.pages[number - 1], history.turns) for number in chosen]
        spoken = (said(turn)[: 4 * MAX_REMARK] for turn in history.turns[-2:])
        in_view = "\n".join((cues, *sources, *spoken, *(text for _, text in remarks)))
        return RecallQuery(intent, pages, max_tokens, in_view=in_view)

    def _sources_in_view(self) -> Iterator[str]:
        """The results that the agent still has or has just read, latest first, and the opening."""
        history = self._history
        for turn in reversed(history.turns[first_fresh(history) :]):
            yield from (message.content for message in turn.messages if message.role == "tool")
        yield from (message.content for message in history.turns[0].messages)

    def _mentions(self, remarks: list[tuple[str, str]], sources: list[str]) -> list[Mention]:
        found: dict[str, Mention] = {}
        for who, text in remarks:
            full_names = (name for name in names(text) if " " in name)
            candidates = dict.fromkeys((*identifiers(text), *_CODE_SPAN.findall(text), *full_names))
            for value in list(filter(_is_nameable, candidates))[:MAX_CANDIDATES]:
                described, pages = self._code.source_of(value) or self._given(value, sources)
                # The first source is the recall that still stands.
                if pages and described not in found and described not in sources[0]:
                    sentence = sentence_at(text, text.find(value))
                    if not (who != "The user" and is_file(value) and _OWNING.search(sentence)):
                        found[described] = Mention(described, quoting(who, sentence), pages)
                if len(found) == MAX_NAMED:
                    return list(found.values())
        return list(found.values())

    def _given(self, value: str, sources: list[str]) -> tuple[str, list[int]]:
        """What to call a value that only the pages give, and those pages."""
        is_value = is_identifier(value) or " " in value
        pages = self._pages_holding(value) if is_value else []
        if not pages or any(value in source for source in sources):
            return "", []
        return self._described(value, pages[0]), pages

    def _pages_holding(self, value: str) -> list[int]:
        rarest = min((self._holders.get(word, []) for word in words(value)), key=len, default=[])
        rarest = sorted((*rarest, *(n for n in self._unindexed if value in self._texts[n - 1])))
        likely = dict.fromkeys((*rarest[:1], *rarest[-LATEST_HOLDERS:]))
        if value.isalpha() and value.isupper():  # A code, and not a keyword, if JSON gave it.
            value = f'"{value}"'
        times = {number: self._texts[number - 1].count(value) for number in likely}
        holding = [n for n in times if times[n] and holds(self._texts[n - 1], value)]
        # The latest goes first, since it may have replaced what the others say.
        return holding[-1:] + sorted(holding[:-1], key=lambda number: (-times[number], -number))

    def _described(self, value: str, page: int) -> str:
        """`order AB136`, for a value that was given as an `order_id`."""
        text = self._texts[page - 1]
        for start in islice(occurrences(value, text), MAX_CANDIDATES):
            key = _ID_KEY.search(text, max(start - 40, 0), start)
            if key and "_" not in value:
                return f"{key[1].replace('_', ' ')} {value}"
        return value

    def _request(self, text: str) -> tuple[str, list[int]] | None:
        """The person's sentence that the pages have most words for, and those pages."""
        best, best_score = None, 0.0
        for sentence in filter(_ASKING.search, _SENTENCE.findall(text[:MAX_REMARK])):
            held = [self._holders[term] for term in topic_words(sentence) if term in self._holders]
            scores: Counter[int] = Counter()
            for holders in held:
                scores.update(holders[-LATEST_HOLDERS:])
            numbers = sorted((n for n in scores if scores[n] > 1), key=lambda n: (-scores[n], -n))
            if numbers and (score := sum(1 / len(holders) for holders in held)) > best_score:
                best, best_score = (sentence, numbers), score
        return best

    def _index(self) -> None:
        history = self._history
        for page in history.pages[len(self._texts) :]:
            raw = RawPage.of(page, history.turns)
            # A slice of a turn cannot tell its results from the rest.
            texts = [text for turn in raw.turns for text in self._given_in(turn)]
            text = (
                raw.text if page.span and sum(map(len, texts)) > SHORT_OUTPUT else "\n".join(texts)
            )
            self._texts.append(text)
            if page.span and len(self._holders) > MOST_WORDS:
                self._unindexed.append(page.number)
                continue
            for word in vocabulary(text):
                self._holders[word].append(page.number)


def _given_in(turn: Turn) -> Iterator[str]:
    """What people and tools said, without code. Of a command's output, only the ids."""
    yield heard(turn)
    for step in steps_of(turn):
        if not step.command:
            yield "" if definitions(code_shown(step)) else step.result
        elif len(step.result) <= SHORT_OUTPUT and _NUMBERED.search(step.result):
            yield " ".join(filter(_NUMBERED.search, identifiers(step.result)))


def _own_remarks(turn: Turn) -> list[tuple[str, str]]:
    """What the agent said and thought, without code or the forms that some fill in."""
    who = turn.messages[0].speaker.partition(" (")[0] or "The agent"
    prose = (text.partition("```")[0] for text in (said(turn), thought(turn)))
    return [(who, text) for text in prose if '": ' not in text]


def _meant(remarks: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The words that say which things a person means: their own, if they name any, or else those
    that they answer. Of a list, only the agent's closing words single anything out."""
    if any(who == "The user" and _ids(text) for who, text in remarks):
        return remarks[:1]
    meant = []
    for who, text in remarks:
        closing = next(filter(_ids, reversed(text.split("\n\n"))), "")
        if closing and len(_ids(closing)) <= MAX_NAMED and not _LIST_ITEM.search(closing):
            meant.append((who, closing))
        elif len(_ids(text)) <= MAX_NAMED:
            meant.append((who, text))
    return meant


def _ids(text: str) -> set[str]:
    return {value for value in identifiers(text) if _is_nameable(value)}


def _is_nameable(value: str) -> bool:
    return not UNNAMEABLE.search(value) and not _ABBREVIATION.fullmatch(value)
