"""Estimates with their uncertainty. Attempts at one task are alike, so the task is the unit."""

from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import fmean, stdev

from msgspec import Struct

TAIL = 0.975
RESAMPLES = 9_999

Scores = Mapping[str, Sequence[float]]
"""The reward of each attempt, by task."""


class MeanEstimate(Struct, frozen=True):
    mean: float
    error: float | None
    """The standard error over tasks. One task gives none."""
    low: float
    high: float
    tasks: int


class PairedDifference(Struct, frozen=True):
    mean: float
    interval: tuple[float, float] | None
    """Missing where every pair differs by the same amount, which says nothing about spread."""
    p: float
    pairs: int


def average(scores: Scores) -> MeanEstimate:
    """avg@k, with Korn and Graubard's 95% interval, which stays honest at 0% and 100%."""
    from scipy.stats import t

    means = [fmean(attempts) for attempts in scores.values()]
    mean, tasks = fmean(means), len(means)
    error = stdev(means) / sqrt(tasks) if tasks > 1 else None
    trials: float = tasks
    if error:
        rollouts = sum(map(len, scores.values()))
        few_tasks = (t.ppf(TAIL, rollouts - 1) / t.ppf(TAIL, tasks - 1)) ** 2
        trials = min(rollouts, mean * (1 - mean) / error**2 * few_tasks)
    return MeanEstimate(mean, error, *_exact_interval(mean, trials), tasks)


def rate(rewards: Sequence[float]) -> MeanEstimate:
    """The mean of independent attempts, with Clopper and Pearson's 95% interval."""
    mean, count = fmean(rewards), len(rewards)
    error = stdev(rewards) / sqrt(count) if count > 1 else None
    return MeanEstimate(mean, error, *_exact_interval(mean, count), tasks=1)


def paired_difference(scores: Scores, baseline: Scores) -> PairedDifference | None:
    """Over the tasks that both have: a t interval, and a two-sided sign-flip test."""
    import numpy as np
    from scipy.stats import permutation_test, t

    shared = sorted(scores.keys() & baseline.keys())
    gaps = [round(fmean(scores[task]) - fmean(baseline[task]), 12) for task in shared]
    if not gaps:
        return None
    mean, interval, p = fmean(gaps), None, 1.0
    if len(set(gaps)) > 1:
        margin = float(t.ppf(TAIL, len(gaps) - 1)) * stdev(gaps) / sqrt(len(gaps))
        interval = (max(-1.0, mean - margin), min(1.0, mean + margin))
    if len(differing := [gap for gap in gaps if gap]) > 1:
        test = permutation_test(
            (differing,), np.sum, permutation_type="samples", n_resamples=RESAMPLES,
            batch=1_000, random_state=0,
        )  # fmt: skip
        p = float(test.pvalue)
    return PairedDifference(mean, interval, p, len(gaps))


def fisher_p(successes: int, attempts: int, other_successes: int, other_attempts: int) -> float:
    """Two-sided, for two sets of independent attempts."""
    from scipy.stats import fisher_exact

    table = [[successes, attempts - successes], [other_successes, other_attempts - other_successes]]
    return float(fisher_exact(table).pvalue)


def _exact_interval(mean: float, trials: float) -> tuple[float, float]:
    from scipy.special import betaincinv

    won, lost = mean * trials, (1 - mean) * trials
    low = float(betaincinv(won, lost + 1, 1 - TAIL)) if won else 0.0
    high = float(betaincinv(won + 1, lost, TAIL)) if lost else 1.0
    return low, high
