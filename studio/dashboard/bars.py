"""A panel of bars, each of which leads to its runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from studio.dashboard.scope import Filters

OUTCOMES = {"success": "Succeeded", "failure": "Failed", "unknown": "No outcome"}
ORIGINS = {"person": "People", "import": "Imported", "model": "Models"}


class Bar(NamedTuple):
    name: str
    value: float
    runs: int
    """How many runs the list that it leads to holds."""
    filters: Filters
    series: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Panel:
    title: str
    bars: Sequence[Bar]
    note: str = ""
    empty: str = ""
    """What to do when there are no bars."""
    unit: Literal["count", "share", "mean"] = "count"
    most: float | None = None
    """The end of the axis, where the scale has one."""
    stacked: bool = True
    upright: bool = False
    series: Sequence[str] = ()
    """In the legend's order."""

    def text(self, bar: Bar) -> str:
        digits = 1 if self.unit == "mean" and bar.value < 100 else 0
        return f"{bar.value:.0%}" if self.unit == "share" else f"{bar.value:,.{digits}f}"


def commonest_first(bars: Iterable[Bar]) -> list[Bar]:
    bars = list(bars)
    totals: Counter[str] = Counter()
    for bar in bars:
        totals[bar.name] += bar.runs
    return sorted(bars, key=lambda bar: (-totals[bar.name], bar.name))
