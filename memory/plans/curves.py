"""The decay curve and the heat map: many runs' readings, averaged by step."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from msgspec import Struct

from memory.plans.pairing import StepDistances

BASELINE_LIMIT = 1e-3


class Point(Struct, frozen=True):
    step: int
    mean: float
    error: float | None
    """The standard error over runs. None for a single run."""
    runs: int


class StepRow(NamedTuple):
    signal: Point
    strict: Point | None
    control: Point | None
    beyond_control: Point | None


class Curves(Struct, frozen=True):
    signal: tuple[Point, ...]
    """Averaged over layers, as are the three that follow."""
    strict: tuple[Point, ...]
    control: tuple[Point, ...]
    beyond_control: tuple[Point, ...]
    """The signal less the control, run by run."""
    by_layer: tuple[tuple[float, ...], ...]
    """A row for each point of `signal`, and in it a mean for each layer, the lowest first."""
    peak_layer: int
    """The layer, counted from 1, with the strongest signal at step 1."""
    baseline: float | None
    """The largest distance before the plan, in any run and layer. None without such a step."""

    def by_step(self) -> list[StepRow]:
        others = (self.strict, self.control, self.beyond_control)
        lookups = [{point.step: point for point in curve} for curve in others]
        return [StepRow(p, *(lookup.get(p.step) for lookup in lookups)) for p in self.signal]

    @property
    def baseline_holds(self) -> bool:
        return self.baseline is None or self.baseline < BASELINE_LIMIT

    @property
    def decay(self) -> float | None:
        """How many times weaker the signal is at step 2 than at step 1."""
        means = {point.step: point.mean for point in self.signal}
        return means[1] / means[2] if means.get(2) else None


def summarise(readings: Iterable[StepDistances]) -> Curves:
    grouped = defaultdict(list)
    for reading in readings:
        grouped[reading.step].append(reading)
    by_step = dict(sorted(grouped.items()))

    def curve(layers: Callable[[StepDistances], Sequence[float]]) -> tuple[Point, ...]:
        points = []
        for step, group in by_step.items():
            if values := [fmean(found) for found in map(layers, group) if found]:
                error = stdev(values) / sqrt(len(values)) if len(values) > 1 else None
                points.append(Point(step, fmean(values), error, len(values)))
        return tuple(points)

    by_layer = {
        step: tuple(map(fmean, zip(*(reading.signal for reading in group), strict=True)))
        for step, group in by_step.items()
    }
    before = [max(r.signal) for step, group in by_step.items() if step <= 0 for r in group]
    return Curves(
        signal=curve(lambda r: r.signal),
        strict=curve(lambda r: r.strict),
        control=curve(lambda r: r.control),
        beyond_control=curve(lambda r: [s - c for s, c in zip(r.signal, r.control, strict=False)]),
        by_layer=tuple(by_layer.values()),
        peak_layer=1 + by_layer[1].index(max(by_layer[1])),
        baseline=max(before, default=None),
    )
