"""Ranks a run's turns as pivots. It needs no database, model, label or successful attempt."""

import re
from collections.abc import Sequence
from heapq import nlargest
from math import exp

from msgspec import Struct

from annotation.models.clues import Clue, Clues
from annotation.suggestions.clues import DESCRIPTION, Strengths, gather, strengths
from annotation.suggestions.weights import DEFAULT, Weights
from memory.findings import Finding
from memory.transcript import Turn

SUGGESTIONS = 5
WORTH_SAYING = 0.15
"""A clue that adds less than this to a turn's score is left out of the reason."""

_CITED = re.compile("`[^`]+`|“[^”]{1,60}")
"""Quotations count by their start, since each reason clips them to its own length."""


class Suggestion(Struct, frozen=True):
    turn: int
    score: float
    """The estimated chance that this turn is the pivot, given that the run has one."""
    reason: str
    evidence: tuple[int, ...] = ()


def rank(
    turns: Sequence[Turn],
    findings: Sequence[Finding] | None = None,
    successes: Sequence[Sequence[Turn]] = (),
    weights: Weights = DEFAULT,
) -> list[Suggestion]:
    """The likeliest pivots, best first."""
    return weigh(gather(turns, findings, successes), weights)


def weigh(clues: Clues, weights: Weights = DEFAULT) -> list[Suggestion]:
    scores = score(strengths(clues), weights)
    highest = max(scores, default=0.0)
    odds = [exp(score - highest) for score in scores]
    total = sum(odds)
    return [
        Suggestion(index + 1, round(odds[index] / total, 4), *_explain(clues[index], weights))
        for index in nlargest(SUGGESTIONS, range(len(odds)), key=odds.__getitem__)
    ]


def score(turns: Strengths, weights: Weights) -> list[float]:
    return [sum(weights.get(name, 0.0) * value for name, value in turn.items()) for turn in turns]


def _explain(clues: dict[str, Clue], weights: Weights) -> tuple[str, tuple[int, ...]]:
    """The weightiest reason, and the next if it counts nearly as much and cites something else."""
    parts = {clue: weights.get(name, 0.0) * clue.strength for name, clue in clues.items()}
    telling = [clue for clue, part in parts.items() if clue.reason and part >= WORTH_SAYING]
    first, *rest = nlargest(2, telling, key=parts.__getitem__) or [clues[DESCRIPTION]]
    cited = set(_CITED.findall(first.reason))
    told = [first] + [
        clue
        for clue in rest
        if parts[clue] >= parts[first] / 2 and cited.isdisjoint(_CITED.findall(clue.reason))
    ]
    evidence = dict.fromkeys(turn for clue in told for turn in clue.evidence)
    return " ".join(clue.reason for clue in told), tuple(evidence)
