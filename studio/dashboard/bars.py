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
    unit: Literal["count", "share", "mean"] = "count"
    most: float | None = None
    """The end of the axis, where the scale has one."""
    stacked: bool = True
    upright: bool = False
    series: Sequence[str] = ()
    """In the legend's order."""

    def text(self, bar: Bar) -> str:
        """Rounding never turns a little into none, or nearly all into all."""
        value = round(bar.value, 9)
        if self.unit == "share":
            return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"
        digits = 1 if self.unit == "mean" and value < 100 else 0
        return "<0.1" if 0 < value < 0.05 else f"{value:,.{digits}f}"


def with_outcome(outcome: str) -> Filters:
    """Invalid runs have no outcome either, and are counted apart."""
    return (
        {"outcome": outcome, "invalid": "false"} if outcome == "unknown" else {"outcome": outcome}
    )


def commonest_first(bars: Iterable[Bar]) -> list[Bar]:
    bars = list(bars)
    totals: Counter[str] = Counter()
    for bar in bars:
        totals[bar.name] += bar.runs
    return sorted(bars, key=lambda bar: (-totals[bar.name], bar.name))
