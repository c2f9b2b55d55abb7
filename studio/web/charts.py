"""Charts, as plain plotly figures that static/js/charts.js draws."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

import msgspec


@dataclass(frozen=True)
class Chart:
    """A trace may name colours as `var(--failure)`, and give `meta={"links": [...]}` by point."""

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    height: int = 280

    @property
    def figure(self) -> str:
        return msgspec.json.encode({"data": self.traces, "layout": self.layout}).decode()


def chart_text(text: str) -> str:
    """Users' text for a chart, where plotly would otherwise read tags such as links."""
    return escape(text, quote=False)
