"""The decay curve and the heat map."""

from collections.abc import Sequence
from typing import Any

from memory.plans.curves import Point
from memory.plans.measuring import Summary
from studio.web.charts import Chart

STEP_AXIS = {"title": {"text": "Step (turns since the plan)"}, "tickformat": "d", "zeroline": False}
# A plan that comes late has a long flat baseline, which would squeeze the curve.
STEPS_BEFORE = 3


def decay_chart(summary: Summary) -> Chart:
    curves = summary.curves
    traces = _curve("Plan removed", curves.signal, "var(--series-1)", "solid", "circle")
    if summary.has_reasoning:
        name = "Plan and reasoning removed"
        traces += _curve(name, curves.strict, "var(--series-3)", "dot", "diamond")
    traces += _curve("Control: other text removed", curves.control, "var(--series-2)", "dash", "x")
    return Chart(
        "Decay",
        traces,
        {
            "xaxis": _step_axis(curves.signal),
            "yaxis": {"title": {"text": "Cosine distance"}, "rangemode": "tozero"},
            "hovermode": "x unified",
            "showlegend": True,
        },
        "The mean over layers and runs, ± one standard error.",
        height=320,
    )


def heat_map(summary: Summary) -> Chart:
    curves = summary.curves
    by_step = dict(zip((point.step for point in curves.signal), curves.by_layer, strict=True))
    steps = range(max(min(by_step), -STEPS_BEFORE), max(by_step) + 1)
    layers = range(len(by_step[1]))
    trace = {
        "type": "heatmap",
        "x": list(steps),
        "y": [layer + 1 for layer in layers],
        "z": [[by_step[s][layer] if s in by_step else None for s in steps] for layer in layers],
        "zmin": 0,
        "colorscale": [[0, "var(--accent-soft)"], [1, "var(--accent)"]],
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hoverongaps": False,
        "hovertemplate": "Step %{x}, layer %{y}: %{z:.4f}<extra></extra>",
    }
    layout = {
        "xaxis": _step_axis(curves.signal) | {"showgrid": False},
        "yaxis": {"title": {"text": "Layer"}, "tickformat": "d", "showgrid": False},
    }
    return Chart("Layer by step", [trace], layout, "The plan signal, as a mean over runs.", 320)


def _step_axis(points: Sequence[Point]) -> dict[str, Any]:
    return STEP_AXIS | {"dtick": 1 + points[-1].step // 15}


def _curve(
    name: str, points: Sequence[Point], colour: str, dash: str, symbol: str
) -> list[dict[str, Any]]:
    points = [point for point in points if point.step >= -STEPS_BEFORE]
    steps = [point.step for point in points]
    upper = [point.mean + (point.error or 0) for point in points]
    lower = [point.mean - (point.error or 0) for point in points]
    band = {
        "x": steps + steps[::-1],
        "y": upper + lower[::-1],
        "mode": "none",
        "fill": "toself",
        "fillcolor": colour,
        "opacity": 0.2,
        "hoverinfo": "skip",
        "showlegend": False,
    }
    line = {
        "name": name,
        "x": steps,
        "y": [point.mean for point in points],
        "customdata": [point.runs for point in points],
        "mode": "lines+markers",
        "line": {"color": colour, "dash": dash},
        "marker": {"symbol": symbol},
        "hovertemplate": "%{y:.4f} over %{customdata} runs",
    }
    return [band | {"legendgroup": name}, line | {"legendgroup": name}] if points else []
