"""Ranks a run's turns as pivots. It needs no database, model, label or successful attempt."""

import re
from collections.abc import Sequence
from heapq import nlargest
from math import exp
from typing import Literal

from msgspec import Struct

from annotation.models.clues import Clue, Clues
from annotation.suggestions import grade_clues
from annotation.suggestions.clues import DESCRIPTION, gather
from annotation.suggestions.weights import DEFAULT, Weights
from memory.findings import Finding
from memory.grades.grade import Reason
from memory.transcript import Turn

SUGGESTIONS = 5
WORTH_SAYING = 0.15
"""A clue that adds less than this to a turn's score is left out of the reason."""
TELLING = 0.7
"""What a clue must add to a turn's score for the suggestion to be more than a guess."""
CIRCUMSTANTIAL = ("changes", "missing_change", "new_figures", "on_request", "parts_ways", "reports")
"""Signals that successful runs show as well, such as a first edit. They rank, and show nothing."""
LIKELY, POSSIBLE = 0.5, 0.1

SuggestionSource = Literal["rules", "grade", "model"]
Confidence = Literal["likely", "possible", "guess"]

_CITED = re.compile("`[^`]+`|“[^”]{1,60}")
"""Quotations count by their start, since each reason clips them to its own length."""


class Suggestion(Struct, frozen=True):
    turn: int
    score: float
    """The estimated chance that this turn is the pivot, given that the run has one."""
    reason: str
    evidence: tuple[int, ...] = ()
    source: SuggestionSource = "rules"
    confidence: Confidence = "guess"


def rank(
    turns: Sequence[Turn],
    findings: Sequence[Finding] | None = None,
    successes: Sequence[Sequence[Turn]] = (),
    weights: Weights = DEFAULT,
    reasons: Sequence[Reason] = (),
) -> list[Suggestion]:
    """The likeliest pivots, best first."""
    clues = gather(turns, findings, successes)
    grade_clues.add_reasons(clues, reasons)
    return weigh(clues, weights)


def weigh(clues: Clues, weights: Weights = DEFAULT) -> list[Suggestion]:
    scores = _scores(clues, weights)
    highest = max(scores, default=0.0)
    odds = [exp(score - highest) for score in scores]
    total = sum(odds)
    return [
        _suggestion(index + 1, round(odds[index] / total, 4), clues[index], weights)
        for index in nlargest(SUGGESTIONS, range(len(odds)), key=odds.__getitem__)
    ]


def best_turns(clues: Clues, weights: Weights, count: int) -> list[int]:
    """As `weigh` ranks them, without the work of explaining them."""
    scores = _scores(clues, weights)
    return [index + 1 for index in nlargest(count, range(len(scores)), key=scores.__getitem__)]


def _scores(clues: Clues, weights: Weights) -> list[float]:
    return [
        sum([weights.get(name, 0.0) * clue.strength for name, clue in turn.items()])
        for turn in clues
    ]


def _suggestion(turn: int, chance: float, clues: dict[str, Clue], weights: Weights) -> Suggestion:
    parts = {name: weights.get(name, 0.0) * clue.strength for name, clue in clues.items()}
    telling = {name for name, part in parts.items() if part >= TELLING and clues[name].reason}
    source: SuggestionSource = "rules" if telling.isdisjoint(grade_clues.SIGNALS) else "grade"
    confidence: Confidence = "likely" if chance >= LIKELY else "possible"
    if "graded_call" not in clues and (chance < POSSIBLE or telling <= {*CIRCUMSTANTIAL}):
        confidence = "guess"
    return Suggestion(turn, chance, *_explain(clues, weights), source, confidence)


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
