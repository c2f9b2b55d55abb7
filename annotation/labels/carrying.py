"""Carrying labels from one reading of a log to another. In doubt, a label stays where it is."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from annotation.kinds import Quote
from annotation.labels.quotes import is_in_place, quote_of
from annotation.labels.saving import slot_at
from annotation.models import Label, LabelVersion
from memory.store.models import Run
from memory.store.words import words_of
from memory.transcript import Message, Turn

MOST_WORDS = 0.8
_CITED_TURN = re.compile(r"\bturns? (\d{1,7})\b", re.IGNORECASE)

Body = dict[str, Any] | None


class LabelMove(NamedTuple):
    label: Label
    turn: int | None
    versions: list[LabelVersion]
    """With the bodies that they will have. They are not saved yet."""


class _Unsure(Exception):
    pass


class Readings:
    """Two readings of one log."""

    def __init__(self, old: Sequence[Turn], new: Sequence[Turn]) -> None:
        self.old, self.new = old, new
        self.numbers = dict(_same_turns(old, new))
        """For each old turn whose reply is sure to be found again, its new number."""

    @property
    def keep_numbers(self) -> bool:
        return all(self.numbers.get(turn.number) == turn.number for turn in self.old)

    @property
    def lose_text(self) -> bool:
        """Whether the new one seems to be only a part of the old, as when a file is missing."""
        old, new = ([m for turn in one for m in turn.messages] for one in (self.old, self.new))
        return len(new) < len(old) and not _is_mostly_in(old, new)

    @property
    def lose_images(self) -> bool:
        old, new = (
            sum(len(message.images) for turn in one for message in turn.messages)
            for one in (self.old, self.new)
        )
        return new < old

    def move_of(self, label: Label) -> LabelMove | None:
        """None for a label on a page, recall or reminder: those were made from the old text."""
        versions = list(label.versions.order_by("number"))
        try:
            turn = None if label.turn is None else self._number(label.turn)
            for version in versions:
                version.body = self._body(version.body)
        except _Unsure:
            return None
        return None if label.event_id else LabelMove(label, turn, versions)

    def _number(self, turn: int) -> int:
        if turn not in self.numbers:
            raise _Unsure
        return self.numbers[turn]

    def _body(self, body: Body) -> Body:
        if body is None:
            return None
        # Nobody's words are rewritten, so a note that cites a turn holds only if that stays.
        for text in (value for value in body.values() if isinstance(value, str)):
            for cited in map(int, _CITED_TURN.findall(text)):
                if cited < len(self.old) and self._number(cited) != cited:
                    raise _Unsure
        if (evidence := body.get("evidence_turn")) is None:
            return body
        if body.get("quote"):
            turn, quote = self._quoted(evidence, msgspec.convert(body["quote"], Quote))
            return body | {"evidence_turn": turn, "quote": msgspec.to_builtins(quote)}
        turn = self._number(evidence)
        if not _is_mostly_in(self.old[evidence].messages, self.new[turn].messages):
            raise _Unsure
        return body | {"evidence_turn": turn}

    def _quoted(self, evidence: int, quote: Quote) -> tuple[int, Quote]:
        """In the same turn, or else in the only turn that has the words."""
        if (number := self.numbers.get(evidence)) is not None:
            turn = self.new[number]
            if found := quote if is_in_place(quote, turn) else quote_of(turn, quote.text):
                return number, found
        places = [(t.number, found) for t in self.new if (found := quote_of(t, quote.text))]
        if len(places) != 1:
            raise _Unsure
        return places[0]


def move_labels(moves: Sequence[LabelMove], run: Run) -> None:
    """Call it in a transaction, with the labels locked."""
    # One label may be about to take the slot that another is leaving.
    for label, _, _ in moves:
        Label.objects.filter(pk=label.pk).update(slot=f"moving {label.pk}")
    for label, turn, versions in moves:
        label.run, label.turn, label.slot = run, turn, slot_at(label, turn)
        label.body = versions[-1].body if versions else label.body
        label.save()
        LabelVersion.objects.bulk_update(versions, ["body"])


def _same_turns(old: Sequence[Turn], new: Sequence[Turn]) -> Iterator[tuple[int, int]]:
    """Replies with the same words first, and then those that lie between them."""
    # A log that was read as one long opening has no turn that stands for it now.
    if len(old) > 1 or _is_mostly_in(old[0].messages, new[0].messages):
        yield 0, 0
    anchors = [(0, 0), *_unchanged(old, new)]
    yield from anchors[1:]
    for (old_first, new_first), (old_end, new_end) in pairwise([*anchors, (len(old), len(new))]):
        yield from _changed(old[old_first + 1 : old_end], new[new_first + 1 : new_end])


def _unchanged(old: Sequence[Turn], new: Sequence[Turn]) -> Iterator[tuple[int, int]]:
    """A reply that is repeated counts only if both readings have it equally often."""
    before, after = _by_reply(old), _by_reply(new)
    alike = (reply for reply in before if reply and len(before[reply]) == len(after[reply]))
    reached = 0
    for was, now in sorted(p for r in alike for p in zip(before[r], after[r], strict=True)):
        if now > reached:
            reached = now
            yield was, now


def _by_reply(turns: Sequence[Turn]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for turn in turns[1:]:
        numbers[" ".join(words_of(turn.messages[0].text))].append(turn.number)
    return numbers


def _changed(old: Sequence[Turn], new: Sequence[Turn]) -> Iterator[tuple[int, int]]:
    """The same place, in order or in the file, and most of the same words."""
    if len(old) == len(new):
        pairs = list(zip(old, new, strict=True))
    else:
        before, after = _by_step(old), _by_step(new)
        pairs = [(turn, after[step]) for step, turn in before.items() if step in after]
    for was, now in pairs:
        said, says = was.messages[:1], now.messages[:1]
        if not (said[0].text and says[0].text):
            is_same = was.source_step == now.source_step
        else:
            is_same = _is_mostly_in(said, now.messages) or _is_mostly_in(says, said)
        if is_same:
            yield was.number, now.number


def _by_step(turns: Sequence[Turn]) -> dict[int, Turn]:
    """Those that are alone at their position in the file."""
    at: dict[int | None, list[Turn]] = defaultdict(list)
    for turn in turns:
        at[turn.source_step].append(turn)
    return {step: alone[0] for step, alone in at.items() if step is not None and len(alone) == 1}


def _is_mostly_in(part: Sequence[Message], whole: Sequence[Message]) -> bool:
    wanted, there = ({w for m in one for w in words_of(m.text)} for one in (part, whole))
    return len(wanted & there) >= MOST_WORDS * len(wanted)
