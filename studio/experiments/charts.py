"""An experiment's charts."""

from collections.abc import Sequence

from memory.rollouts.report import LENGTHS, ArmReport
from studio.web.charts import Chart, chart_text

SUCCESS_AXIS = {"tickformat": ".0%", "range": [0, 1.02]}


def charts_of(reports: Sequence[ArmReport]) -> list[Chart]:
    return [_success(reports), _by_length(reports)] if reports else []


def _colour(position: int) -> str:
    return f"var(--series-{position % 8 + 1})"


def _success(reports: Sequence[ArmReport]) -> Chart:
    estimates = [report.average for report in reports]
    bars = {
        "type": "bar",
        "x": [chart_text(report.arm) for report in reports],
        "y": [estimate.mean for estimate in estimates],
        "marker": {"color": [_colour(position) for position in range(len(reports))]},
        "error_y": {
            "array": [estimate.high - estimate.mean for estimate in estimates],
            "arrayminus": [estimate.mean - estimate.low for estimate in estimates],
            "color": "var(--text)",
            "thickness": 1.5,
        },
        "hovertemplate": "%{x}: %{y:.1%}<extra></extra>",
    }
    return Chart("Success", [bars], {"yaxis": SUCCESS_AXIS}, "With 95% intervals.")


def _by_length(reports: Sequence[ArmReport]) -> Chart:
    lengths = [length for length in LENGTHS if any(length in r.by_length for r in reports)]
    traces = []
    for position, report in enumerate(reports):
        shares = {name: report.by_length[name] for name in lengths if name in report.by_length}
        traces.append(
            {
                "type": "bar",
                "name": chart_text(report.arm),
                "x": list(shares),
                "y": [share.mean for share in shares.values()],
                # Without it, a rate of zero looks like an arm with no rollouts of that length.
                "text": ["" if share.mean else "0" for share in shares.values()],
                "textposition": "outside",
                "customdata": [share.rollouts for share in shares.values()],
                "marker": {"color": _colour(position)},
                "hovertemplate": "%{y:.1%} of %{customdata} rollouts",
            }
        )
    turns = {"type": "category", "categoryarray": lengths, "title": {"text": "Turns"}}
    layout = {"xaxis": turns, "yaxis": SUCCESS_AXIS, "showlegend": True}
    return Chart("Success by run length", traces, layout, "Hover for the number of rollouts.")
