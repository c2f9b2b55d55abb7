"""Agreement on where the pivot is.

The run is the unit. Scored by turn, all the turns that nobody marked would count as agreement.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from annotation.agreement.alpha import ENOUGH_ITEMS, too_few
from memory.rollouts.statistics import rate

Pair = tuple[int | None, int | None]
"""The turns that two reviewers chose. None says that the run has no pivot."""


class PivotPairs(NamedTuple):
    turn_count: int
    pairs: Sequence[Pair]


class PivotMatch(Struct, frozen=True):
    share: float | None = None
    """The share of pairs of reviewers that agree, averaged over runs."""
    interval: tuple[float, float] | None = None
    """At 95%."""
    chance: float | None = None
    """The share for two reviewers who each pick a turn at random."""


class PivotAgreement(Struct, frozen=True):
    count: int
    """The runs on which two or more reviewers gave a verdict."""
    k: int
    exact: PivotMatch
    within_k: PivotMatch
    message: str = ""


def pivot_agreement(runs: Iterable[PivotPairs], k: int) -> PivotAgreement:
    paired = [run for run in runs if run.pairs]
    message = too_few(len(paired)) if len(paired) < ENOUGH_ITEMS else ""
    return PivotAgreement(len(paired), k, _match(paired, 0), _match(paired, k), message)


def are_close(pair: Pair, k: int) -> bool:
    first, second = pair
    return first == second if first is None or second is None else abs(first - second) <= k


def _match(runs: Sequence[PivotPairs], k: int) -> PivotMatch:
    if not runs:
        return PivotMatch()
    found = rate([fmean(are_close(pair, k) for pair in run.pairs) for run in runs])
    chance = fmean(_by_chance(max(run.turn_count, 1), k) for run in runs)
    return PivotMatch(found.mean, (found.low, found.high), chance)


def _by_chance(turn_count: int, k: int) -> float:
    too_far = max(turn_count - k, 0)
    return 1 - too_far * (too_far - 1) / turn_count**2
