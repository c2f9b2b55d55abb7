"""Krippendorff's alpha, with a confidence interval.

The `krippendorff` package gives no interval, and is under the GPL. Tests check this against it.
"""

from collections.abc import Iterable, Sequence
from math import exp, sqrt
from typing import Any, Literal

from msgspec import Struct

Level = Literal["interval", "nominal"]

ENOUGH_ITEMS = 10
RELIABLE, TENTATIVE = 0.8, 0.667
"""Krippendorff's own thresholds."""


class Alpha(Struct, frozen=True):
    count: int
    """The items that have two or more values. The others say nothing about agreement."""
    alpha: float | None = None
    interval: tuple[float, float] | None = None
    """At 95%."""
    message: str = ""
    """Why the alpha or its interval is missing."""

    @property
    def reading(self) -> str:
        if self.alpha is None or self.interval is None:
            return ""
        if self.alpha >= RELIABLE and self.interval[0] >= TENTATIVE:
            return "reliable"
        return "tentative" if self.alpha >= TENTATIVE else "unreliable"


def alpha_of(items: Iterable[Sequence[Any]], level: Level) -> Alpha:
    """Each item is the values that different reviewers gave to one thing."""
    paired = [values for values in items if len(values) > 1]
    count = len(paired)
    if not paired:
        return Alpha(0, message=too_few(0))
    if len({value for values in paired for value in values}) == 1:
        return Alpha(count, message="Every label is the same, so chance would do as well.")
    disagreement, without_each = _disagreement(paired, level)
    if count < ENOUGH_ITEMS:
        return Alpha(count, 1 - disagreement, message=too_few(count))
    interval = _jackknife(disagreement, without_each)
    message = "" if interval else "Too little variety in the labels to give an interval."
    return Alpha(count, 1 - disagreement, interval, message)


def too_few(count: int) -> str:
    if not count:
        return "Nothing has been labelled twice yet."
    return f"Too few to trust: {count} labelled twice, and it takes {ENOUGH_ITEMS}."


def _disagreement(items: list[Sequence[Any]], level: Level) -> tuple[float, Any]:
    """Observed over expected disagreement: for all the items, and with each one left out."""
    import numpy as np

    values, columns = np.unique([value for item in items for value in item], return_inverse=True)
    sizes = np.array([len(item) for item in items])
    counts = np.zeros((len(items), len(values)))
    np.add.at(counts, (np.repeat(np.arange(len(items)), sizes), columns), 1)
    apart = 1 - np.eye(len(values)) if level == "nominal" else (values - values[:, None]) ** 2

    def spread(tallies: Any) -> Any:
        return (tallies @ apart * tallies).sum(axis=-1)

    within, total = spread(counts) / (sizes - 1), counts.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        without_each = (sizes.sum() - sizes - 1) * (within.sum() - within) / spread(total - counts)
    return float((sizes.sum() - 1) * within.sum() / spread(total)), without_each


def _jackknife(disagreement: float, without_each: Any) -> tuple[float, float] | None:
    """Worked on the logarithm of 1 - alpha, so that the interval never passes 1."""
    import numpy as np
    from scipy.special import stdtrit

    if not (np.isfinite(without_each) & (without_each > 1e-12)).all():
        return None
    count = len(without_each)
    margin = stdtrit(count - 1, 0.975) * sqrt((count - 1) * np.log(without_each).var())
    if margin < 1e-9:
        return None
    return max(-1.0, 1 - disagreement * exp(margin)), 1 - disagreement / exp(margin)
