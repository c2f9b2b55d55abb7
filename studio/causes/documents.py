"""A report as a file. In either format, nothing that a run or a user wrote can be markup."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from django.template.loader import render_to_string

from studio.causes.report import CauseReport

KEY = {
    "Grader": "Read from the grader's own report, with no model involved.",
    "Answer key": "What the task was meant to be. The agent never saw it.",
    "Log, Rules": "Counted in the runs' turns, by fixed rules.",
    "Model": "A model's reading, which can be wrong. Lines marked Evidence are the run's words.",
    "Reviewer, person": "A person's words.",
    "Similar notes": "Grouped by the words that their notes or messages share, with no model.",
    "Confirmed": "A person marked the run's pivot, accepted its diagnosis, or put it in the cause.",
    "Counts": "Each failure counts once, under its leading cause. It may have had other faults.",
    "Quotations": "They are cut short, with credentials removed and e-mail addresses replaced.",
}
# Only a word's first underscores open emphasis. The last three would make a link of a bare address.
_MARKUP = re.compile(r"[\\`*\[|~$]|#$|\b_+|:(?=//)|(?<=www)\.|@", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class Format(NamedTuple):
    media_type: str
    write: Callable[[CauseReport], str]


def as_html(report: CauseReport) -> str:
    return render_to_string("causes/report.html", {"report": report, "key": KEY})


def as_markdown(report: CauseReport) -> str:
    from jinja2 import StrictUndefined, Template

    source = Path(__file__).with_name("report.md.jinja").read_text(encoding="utf-8")
    template = Template(
        source,
        finalize=_inert,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    return template.render(report=report, key=KEY)


def _inert(value: object) -> str:
    """On one line. More is markup at a line's start, where the template puts no user's text."""
    visible = "".join(c if c.isprintable() else " " for c in str(value))
    return _MARKUP.sub(lambda mark: "".join(f"\\{c}" for c in mark[0]), visible).translate(
        _ENTITIES
    )


FORMATS = {"html": Format("text/html", as_html), "md": Format("text/markdown", as_markdown)}
