"""The latest version of each record, and when a person's words call for one."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from itertools import islice, product
from typing import Any, NamedTuple

from memory.paging.occasions import InView, Occasion, quoting
from memory.state.requests import RecallSource
from memory.text.code import is_code
from memory.text.prose import heard, listed, said, sentence_at
from memory.text.relevance import topic_words, vocabulary, words
from memory.text.statements import split_sentences
from memory.text.steps import Step, steps_of
from memory.text.values import (
    holds,
    identifiers,
    leaves,
    naming_key,
    parse_json,
    record_id,
    rows_of,
)
from memory.transcript import Turn

LATEST = 40
"""Only so many records and results are weighed, so that a turn costs the same in any run."""
LARGEST_RECORD = 12_000
MAX_REMARK = 1_500
"""A longer message is a report or a document, and what it names is not the work in hand."""
MAX_NAMED = 2
STEM = 5

_THEIRS = re.compile(r"(?i)\b(?:my|y?our|use|using)\b|\d{4}")


class HeldRecord(NamedTuple):
    name: str
    step: Step
    data: dict[str, Any]
    rows: dict[str, Any]
    """Those of its lists that have ids, by id."""
    elsewhere: Set[str] = frozenset()
    """The rows that only refer to another record's items."""


class RecordNeed(NamedTuple):
    record: HeldRecord
    subject: str
    quote: str
    """Who called for it, and in what sentence."""


class RecordIndex:
    def __init__(self) -> None:
        self._records: dict[str, HeldRecord] = {}
        self._results: list[Step] = []

    def add(self, turn: Turn) -> None:
        for step in steps_of(turn):
            if step.failed or is_code(step):
                continue
            self._results = [*self._results[-LATEST:], step]
            if step.changes:
                self._forget_what_changed(step)
            data = parse_json(step.result) if len(step.result) <= LARGEST_RECORD else None
            if isinstance(data, dict) and (name := record_id(data) or _first_id(step)):
                rows = (row for value in data.values() for row in rows_of(value))
                self._records.pop(name, None)
                self._records[name] = HeldRecord(
                    name, step, data, {key: row for row in rows if (key := record_id(row))}
                )
        while len(self._records) > LATEST:
            del self._records[next(iter(self._records))]

    def _forget_what_changed(self, step: Step) -> None:
        """A change may have reached any record that it names, or whose own items it names."""
        arguments = step.call.arguments_text
        self._records = {
            name: record
            for name, record in self._records.items()
            if name not in arguments
            and not any(key in arguments or key in step.result for key in _own_items(record))
        }

    def occasions(self, view: InView) -> Iterator[Occasion]:
        text = heard(view.latest)
        if not 0 < len(text) <= MAX_REMARK or not self._results:
            return
        records = list(reversed(self._records.values()))
        # An item is described by the record that owns it. A past payment would pass for a balance.
        owned = {key: record.name for record in records for key in _own_items(record)}
        records = [
            each._replace(elsewhere={k for k in each.rows if owned.get(k, each.name) != each.name})
            for each in records
        ]
        named = _named(records, text) or _named(records, said(view.latest))
        kinds = Counter(map(_kind, records))
        # A record that a change gave back is settled, unless someone names it again.
        alone = [r for r in records if kinds[_kind(r)] == 1 and not r.step.changes]
        in_hand = named * (len(named) <= MAX_NAMED) + [r for r in alone if r not in named]
        lost = [record for record in in_hand if record.step.turn < view.first]
        needs = list(_needs(lost, in_hand, named, view)) if lost else []
        spoken = f"{said(view.latest)}\n{text}"
        for need in needs:
            # Two things that are named together are needed together.
            fellows = (
                (each for each in needs if each.record in named) if need.record in named else ()
            )
            together = list({each.record.name: each for each in (*fellows, need)}.values())
            together.sort(key=lambda each: each.record.step.turn)
            subjects = listed([each.subject for each in together])
            yield Occasion(
                f"What did earlier turns give for {subjects}? {need.quote}",
                tuple(RecallSource("record", r.name, r.step, spoken) for r, _, _ in together),
            )
        yield from self._for_values(text, view)

    def _for_values(self, text: str, view: InView) -> Iterator[Occasion]:
        """A person gives an id that only a result out of view explains."""
        for value in islice(filter(_is_id, identifiers(text)), LATEST):
            step = next((s for s in reversed(self._results) if holds(s.result, value)), None)
            if not step or step.turn >= view.first or step.changes:
                continue
            if value in view.results or value in said(view.latest):
                continue
            if any(each.changes and each.turn > step.turn for each in self._results):
                continue
            data = parse_json(step.result)
            line = sentence_at(step.result, step.result.find(value))
            if data is None and (line.count(" ") < 3 or line in view.notes):
                continue
            quote = quoting("The user", sentence_at(text, text.find(value)))
            source = RecallSource("line" if data is None else "row", value, step, text)
            yield Occasion(f"What did earlier turns give for {value}? {quote}", (source,))


def _needs(
    lost: list[HeldRecord], in_hand: list[HeldRecord], named: list[HeldRecord], view: InView
) -> Iterator[RecordNeed]:
    """The surest first."""
    asked = _sentences(heard(view.latest))
    # A sentence that describes an item is about that item, even if that is in view.
    others = [each for each in asked if not any(_items(record, each) for record in in_hand)]
    is_reply = "?" in said(view.latest)[-MAX_REMARK // 5 :] and "?" not in heard(view.latest)
    offered = [each for each in _sentences(said(view.latest)) if "your " in each and is_reply]
    for test, who, sentences in (
        (_described, "The user", asked),
        (_spoken_of, "The user", others),
        (_described, "The agent", offered if others == asked else []),
        (_answered, "The user", asked),
    ):
        for record, sentence in product(lost, sentences):
            if subject := test(record, sentence, record in named, view):
                yield RecordNeed(record, subject, quoting(who, sentence))


def _sentences(text: str) -> list[str]:
    return [each for line in text[-MAX_REMARK:].split("\n") for each in split_sentences(line)]


def _described(record: HeldRecord, sentence: str, is_named: bool, view: InView) -> str:
    """Someone describes an item of the person's, and its id is out of view."""
    items = _items(record, sentence) if is_named or _THEIRS.search(sentence) else {}
    if not items or any(key in view.text for key in items):
        return ""
    return f"{listed(sorted(set(items.values())))} in {record.name}"


def _items(record: HeldRecord, sentence: str) -> dict[str, str]:
    """By id, those of a record's items that a sentence describes in their own words."""
    phrase = f" {' '.join(words(sentence))} "
    return {
        key: text
        for key, row in record.rows.items()
        if key not in record.elsewhere
        for text in _descriptions(key, row)
        if (terms := words(text)) and f" {' '.join(terms)} " in phrase
    }


def _descriptions(key: str, row: dict[str, Any]) -> list[str]:
    """A row's words, and those of its id. One that has only an id and figures is no item."""
    texts = [v for v in row.values() if isinstance(v, str) and 3 < len(v) < 80 and not _is_id(v)]
    named = key.rstrip("_-0123456789")
    return [named, *texts] if texts and len(named) > 3 and not _is_id(named) else texts


def _spoken_of(record: HeldRecord, sentence: str, is_named: bool, view: InView) -> str:
    """A person speaks of a field by its name, and its value is out of view."""
    terms = set(topic_words(sentence))

    def is_said(word: str) -> bool:
        return word in terms or any(len(term) > STEM and word.startswith(term) for term in terms)

    def is_meant(key: str, value: Any) -> bool:
        if isinstance(value, list):  # One of ids only refers to other records.
            is_qualified = key.partition("_")[0].endswith("ed")
            wanted = words(key) if is_qualified else words(key)[:1]
            return bool(rows_of(value) and wanted) and all(map(is_said, wanted))
        return not rows_of(value) and bool(words(key)) and all(map(is_said, words(key)))

    fields = ((key, value) for key, value in record.data.items() if value != record.name)
    keys = [key for key, value in fields if is_meant(key, value) and _is_lost(key, value, view)]
    return f"{listed(keys[:3])} of {record.name}" if keys else ""


def _answered(record: HeldRecord, sentence: str, is_named: bool, view: InView) -> str:
    """A person takes up what the agent has said of a record, and none of its items is in view."""
    if not is_named or record.step.changes or any(key in view.text for key in record.rows):
        return ""
    name, spoken = record.name.lstrip("#"), said(view.latest)
    about = spoken[: spoken.rfind(name) + 1] + sentence_at(spoken, spoken.rfind(name))
    is_taken_up = name in spoken and not vocabulary(about).isdisjoint(topic_words(sentence))
    return record.name if is_taken_up or _named([record], sentence) else ""


def _kind(record: HeldRecord) -> str:
    return naming_key(record.data) or record.step.call.name


def _is_lost(key: str, value: Any, view: InView) -> bool:
    if not isinstance(value, dict | list):
        return f"{key}: {value}" not in view.notes and not (
            len(str(value)) > 3 and str(value).lower() in said(view.latest).lower()
        )
    texts = [text for _, text in leaves(value) if len(text) > 3]
    return 2 * sum(text not in view.text for text in texts) > len(texts)


def _own_items(record: HeldRecord) -> Iterator[str]:
    """Those that it holds under their ids, as an account does its cards. A list may only refer."""
    indexes = (
        value for value in record.data.values() if isinstance(value, dict) and rows_of(value)
    )
    return (key for index in indexes for key in index)


def _named(records: list[HeldRecord], text: str) -> list[HeldRecord]:
    """By its own id, or by one that no other record has among its fields."""
    named = [record for record in records if holds(text, record.name.lstrip("#"))]
    for value in islice(filter(_is_id, identifiers(text)), LATEST):
        holders = [record for record in records if value in record.data.values()]
        named += [each for each in holders if len(holders) == 1 and each not in named]
    return named


def _first_id(step: Step) -> str:
    return next((value for _, value in islice(leaves(step.call.arguments), 1) if _is_id(value)), "")


def _is_id(value: str) -> bool:
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return has_both and " " not in value and 4 < len(value) < 60
