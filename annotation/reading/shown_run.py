"""A stored run as a model is shown it, and the checks on what the model then says of it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from annotation.kinds import Quote
from annotation.labels.quotes import quote_of
from annotation.reading.grade_text import grade_paragraphs
from annotation.reading.turn_text import RunPart, numbered_text, split_into_parts
from memory.engines.model.citing import cited
from memory.llm.scrubbing import scrubbed_turns
from memory.scrubbing.scrubber import CREDENTIAL
from memory.store.models import Run
from memory.store.turns import load_turns
from memory.text.tokens import clip, estimate_tokens, fair_shares
from memory.transcript import Message, Turn, seen_turns

LONGEST_QUOTATION = 2_000
_OMISSION = re.compile(rf"\[…\]|\[\.\.\.\]|…|\.\.\.|{re.escape(CREDENTIAL)}")
_IN_MARKS = re.compile(r'["“]([^"“”\n]{1,400})["”]')
_NOT_LETTERS = re.compile(r"\\[nrt]|[\W_]")


class Quotation(NamedTuple):
    turn: int
    quote: Quote
    """The run's own words, and their place."""


class ShownRun:
    """Holds no label. `run` has passed the access check."""

    def __init__(self, run: Run, scrub: bool = True) -> None:
        self.run = run
        self._stored = load_turns(run, 0, run.turn_count)
        # The grade is scrubbed with the turns, since it may repeat a password that they give away.
        grade = Turn(0, tuple(Message("system", text) for text in grade_paragraphs(run)))
        shown = [*seen_turns(self._stored), grade]
        *turns, grade = scrubbed_turns(shown) if scrub else shown
        self.turns: list[Turn] = turns
        """Seen messages only. A turn's index is its number."""
        self._grade = [message.content for message in grade.messages]

    def parts(self, tokens: int) -> list[RunPart]:
        return split_into_parts(self.turns, tokens)

    def text(self, numbers: Iterable[int], tokens: int | None = None) -> str:
        """These turns, in order. Numbers that the run lacks are passed over."""
        known = sorted({number for number in numbers if 0 <= number < len(self.turns)})
        return numbered_text([self.turns[number] for number in known], tokens)

    def grade(self, tokens: int = 6_000) -> str:
        shares = fair_shares(list(map(estimate_tokens, self._grade)), tokens)
        return "\n".join(filter(None, map(clip, self._grade, shares)))

    def has_turn(self, number: int) -> bool:
        return 0 <= number < len(self.turns) and not self.turns[number].is_rewound

    def false_citations(self, text: str, claimed: Iterable[int] = ()) -> list[int]:
        """The turns that the text names, or that are claimed for it, and that the run lacks."""
        return sorted(n for n in {*cited(text), *claimed} if not 0 <= n < len(self.turns))

    def find(self, words: str, near: int, last: int | None = None) -> Quotation | None:
        """Where the run has these words, up to turn `last`, or None if it has them nowhere.

        Spacing, punctuation and a turn number that is off are forgiven. Of words with omissions,
        every piece must be in one turn, and the longest is the quotation.
        """
        pieces = [p for p in _OMISSION.split(words[:LONGEST_QUOTATION]) if _letters(p)]
        if not pieces:
            return None
        turns = self.turns[: None if last is None else last + 1]
        for turn in sorted(turns, key=lambda turn: abs(turn.number - near)):
            letters = _letters(turn.text)
            if all(_letters(piece) in letters for piece in pieces) and (
                quote := quote_of(self._stored[turn.number], max(pieces, key=len))
            ):
                return Quotation(turn.number, quote)
        return None

    def without_false_quotations(self, text: str) -> str:
        """Words that neither the run nor its grade holds lose their quotation marks."""
        if not _IN_MARKS.search(text):
            return text
        known = _letters(" ".join([*(turn.text for turn in self.turns), *self._grade])).casefold()
        return _IN_MARKS.sub(
            lambda match: match[0] if _letters(match[1]).casefold() in known else match[1], text
        )


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
