"""Ranks a run's turns as pivots. It needs no database, model or label."""

from collections.abc import Sequence

from msgspec import Struct

from memory.findings import find_all
from memory.transcript import Turn


class Suggestion(Struct, frozen=True):
    turn: int
    score: float
    """From 0 to 1. The scores of all of a run's turns add up to 1."""
    reason: str
    evidence: tuple[int, ...] = ()


def rank(turns: Sequence[Turn]) -> list[Suggestion]:
    """The likeliest pivots, best first."""
    findings = find_all(turns)
    return [
        Suggestion(finding.turn, 1 / len(findings), finding.text, finding.evidence)
        for finding in findings
    ]
