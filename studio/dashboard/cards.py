"""A panel as the page shows it: a chart, and a table of the same bars."""

from typing import Any, NamedTuple

from memory.text.prose import counted, excerpt
from studio.dashboard.bars import Bar, Panel
from studio.dashboard.scope import DashboardScope
from studio.web.charts import Chart, chart_text

MAX_ROWS = 12
NAME_CHARS = 34
COLOURS = {
    "Succeeded": "var(--series-3)",
    "Failed": "var(--series-6)",
    "No outcome": "var(--series-7)",
    "Not reviewed": "var(--series-7)",
    "People": "var(--series-4)",
    "Imported": "var(--series-1)",
    "Models": "var(--series-2)",
}


class BarRow(NamedTuple):
    bar: Bar
    text: str
    link: str


class Card(NamedTuple):
    panel: Panel
    rows: list[BarRow]
    chart: Chart
    left_out: int


def card_of(panel: Panel, scope: DashboardScope) -> Card:
    rows = [BarRow(b, panel.text(b), link) for b in panel.bars if (link := scope.link(b.filters))]
    names = list(dict.fromkeys(row.bar.name for row in rows))
    shown = names[:MAX_ROWS]
    rows = [row for row in rows if row.bar.name in shown]
    return Card(panel, rows, _chart(panel, rows, shown), len(names) - len(shown))


def _chart(panel: Panel, rows: list[BarRow], names: list[str]) -> Chart:
    series = [s for s in panel.series or [""] if any(row.bar.series == s for row in rows)]
    stacked = panel.stacked and len(series) > 1
    # Bars stand at numbers, so that two names that shorten alike stay two bars.
    name_axis = {
        "tickvals": list(range(len(names))),
        "ticktext": [chart_text(_shortened(name)) for name in names],
        "range": [-0.5, len(names) - 0.5][:: 1 if panel.upright else -1],
        "showgrid": False,
        "zeroline": False,
        "ticklabelstandoff": 6,
    }
    value_axis: dict[str, Any] = {"visible": False, "rangemode": "tozero"}
    if not stacked:
        value_axis["range"] = [
            0,
            (panel.most or max([r.bar.value for r in rows] or [0]) or 1) * 1.25,
        ]
    layout = {
        "xaxis": name_axis if panel.upright else value_axis,
        "yaxis": value_axis if panel.upright else name_axis,
        "barmode": "stack" if stacked else "group",
        "minreducedheight": 20,
        "bargap": 0.25,
        "showlegend": bool(panel.series),
        "legend": {"traceorder": "normal", "itemclick": False, "itemdoubleclick": False},
        "uniformtext": {"minsize": 11, "mode": "hide"},
    }
    traces = [_trace(panel, name, rows, names, stacked) for name in series]
    thickness = 32 if stacked else 14 + 18 * len(series)
    height = 220 if panel.upright else thickness * len(names) + (46 if panel.series else 16)
    return Chart(panel.title, traces, layout, panel.note, height)


def _trace(
    panel: Panel, series: str, rows: list[BarRow], names: list[str], stacked: bool
) -> dict[str, Any]:
    own = [row for row in rows if row.bar.series == series]
    places, values = [names.index(row.bar.name) for row in own], [row.bar.value for row in own]
    # Under a title about success, a lone bar of failures must say what it is.
    is_lone = panel.unit == "share" and panel.stacked and not stacked
    colour = COLOURS.get(series) or f"var(--series-{[*panel.series, ''].index(series) + 1})"
    return {
        "type": "bar",
        "name": series,
        "orientation": "v" if panel.upright else "h",
        "x": places if panel.upright else values,
        "y": values if panel.upright else places,
        "text": [
            chart_text(f"{row.text} {series.lower()}" if is_lone else row.text) for row in own
        ],
        "textposition": "inside" if stacked else "outside",
        "insidetextfont": {"color": "var(--on-accent)", "weight": 600},
        "insidetextanchor": "middle",
        "textangle": 0,
        "cliponaxis": False,
        "hovertext": [chart_text(_hover(row)) for row in own],
        "hoverinfo": "text",
        "marker": {"color": colour, "line": {"color": "var(--surface)", "width": 1}},
        "meta": {"links": [row.link for row in own]},
    }


def _shortened(name: str) -> str:
    """A name's end stays, as it holds a model's version or a count."""
    half = NAME_CHARS // 2
    return name if len(name) <= NAME_CHARS else f"{name[: half - 1]}…{name[-half:]}"


def _hover(row: BarRow) -> str:
    bar = row.bar
    what = ", ".join(filter(None, (excerpt(bar.name, 80), bar.series)))
    runs = counted(bar.runs, "run")
    return f"{what}: {' '.join(filter(None, (row.text, bar.detail)))}. Open {runs}."
