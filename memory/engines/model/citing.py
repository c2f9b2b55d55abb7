"""Ties a model's text to turns. Models cite carelessly, so only what checks out is kept."""

import re
from collections.abc import Iterable, Sequence

from memory.events import Passage
from memory.state.pages import turn_text
from memory.text.relevance import best_matches
from memory.transcript import Turn

CITATION = re.compile(r"\bturns? (\d{1,9}(?:(?:,| and|, and) \d{1,9})*)", re.IGNORECASE)
QUOTE = re.compile(r'["“`]([^"“”`\n]{4,400})["”`]')


def cited(text: str) -> set[int]:
    return {int(n) for numbers in CITATION.findall(text) for n in re.findall(r"\d+", numbers)}


def sources(text: str, turns: Sequence[Turn], claimed: Iterable[int] = ()) -> tuple[int, ...]:
    """Those of `turns` that the text cites, or else the one whose words are most like it."""
    named = {turn.number for turn in turns} & {*claimed, *cited(text)}
    if named:
        return tuple(sorted(named))
    closest = best_matches(text, [turn.text for turn in turns])[:1]
    return tuple(turns[index].number for index in closest)


def passages(text: str, turns: Sequence[Turn]) -> tuple[Passage, ...]:
    """The text's quotations that these turns really hold."""
    texts = {turn.number: turn_text(turn) for turn in turns}
    return tuple(
        Passage(number, quote)
        for quote in dict.fromkeys(QUOTE.findall(text))
        for number, source in texts.items()
        if quote in source
    )
