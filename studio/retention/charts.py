"""The values that each policy missed, and SAM's by page size."""

from collections.abc import Iterable
from typing import Any

from memory.replays.retention import TITLES, Comparison, RetentionCounts
from studio.web.charts import Chart

MISSED_AXIS = {"title": {"text": "Values missed"}, "ticksuffix": "%", "rangemode": "tozero"}
OUT_OF_VIEW = {"name": "Out of view", "marker": {"color": "var(--series-1)"}}
UNEXPLAINED = {
    "name": "Out of view, or without its key or line",
    "marker": {"color": "var(--series-2)", "pattern": {"shape": "/"}, "symbol": "diamond"},
}


def policy_chart(comparison: Comparison) -> Chart:
    # Without a budget nothing is missed, and an empty bar would read as the winner.
    tallies = {TITLES[name]: t for name, t in comparison.policies.items() if name != "none"}
    bars = {"type": "bar", "orientation": "h", "y": list(tallies)}
    traces = [
        series
        | bars
        | {"x": shares, "texttemplate": "%{x:.1f}%", "textposition": "outside"}
        | {"cliponaxis": False, "hoverinfo": "skip"}
        for series, shares in _missed(tallies.values())
    ]
    layout = {
        "xaxis": MISSED_AXIS,
        "yaxis": {"autorange": "reversed", "ticklabelstandoff": 6},
        "margin": {"r": 44},
    }
    return Chart("Misses by policy", traces, layout, "At equal budgets. Shorter is better.", 380)


def sweep_chart(comparison: Comparison) -> Chart:
    lines = {"x": [f"{size:,}" for size in comparison.sweep], "mode": "lines+markers"}
    traces = [
        series | lines | {"y": shares, "hovertemplate": "%{y:.1f}%"}
        for series, shares in _missed(comparison.sweep.values())
    ]
    layout = {
        "xaxis": {"title": {"text": "Page size in tokens"}, "type": "category"},
        "yaxis": MISSED_AXIS,
        "hovermode": "x unified",
    }
    note = "A recall reads five pages at most, so small pages leave more unread."
    return Chart("SAM by page size", traces, layout, note, 380)


def _missed(tallies: Iterable[RetentionCounts]) -> list[tuple[dict[str, Any], list[float]]]:
    shares = [(100 - each.in_view_percent, 100 - each.explained_percent) for each in tallies]
    return [
        (OUT_OF_VIEW, [each[0] for each in shares]),
        (UNEXPLAINED, [each[1] for each in shares]),
    ]
