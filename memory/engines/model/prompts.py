"""Prompts, written from the files in `templates/`.

A stored call names its template, and its prompt is rebuilt from that file. So a file is never
edited: a change is a new version beside it, named in `CURRENT`.
"""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from memory.errors import Refused
from memory.llm.client import digest
from memory.llm.wire import ChatMessage
from memory.state.requests import (
    BankRequest,
    CueRequest,
    InterventionRequest,
    RecallRequest,
    Request,
    SummaryRequest,
)

if TYPE_CHECKING:
    from jinja2 import Template

FOLDER = Path(__file__).with_name("templates")
CURRENT: dict[type, str] = {
    CueRequest: "cue/2",
    RecallRequest: "recall/2",
    BankRequest: "bank/2",
    InterventionRequest: "intervention/2",
    SummaryRequest: "summary/1",
}
FENCES = "page|draft|intent|task|bank|said|turns|summary|reference|candidate"
# What would let a run's text end its fence, or pass for a chat template's own token.
ESCAPES = re.compile(rf"<(?=/\s*(?:{FENCES})\s*>|[|｜][\w▁]+[|｜]>)", re.IGNORECASE)


def template_for(request: Request) -> str:
    return CURRENT[type(request)]


def prompt_for(request: Request) -> list[ChatMessage]:
    return render(template_for(request), request)


def render(template: str, request: object) -> list[ChatMessage]:
    system, user = _load(template)
    return [
        {"role": "system", "content": system.render(request=request)},
        {"role": "user", "content": user.render(request=request)},
    ]


def prompt_hash(prompt: list[ChatMessage]) -> str:
    return digest(prompt)[:16]


def as_data(value: object) -> str:
    return ESCAPES.sub(r"<\\", str(value))


@cache
def _load(template: str) -> tuple["Template", "Template"]:
    from jinja2 import Environment, StrictUndefined

    # Names arrive in imported files too, so they are looked up and never joined to a path.
    files = {f"{path.parent.name}/{path.stem}": path for path in FOLDER.glob("*/*.txt")}
    if template not in files:
        raise Refused(f"There is no prompt template {template!r}. It needs a newer Cuebook.")
    jinja = Environment(finalize=as_data, trim_blocks=True, undefined=StrictUndefined)
    system, user = files[template].read_text(encoding="utf-8").split("--- user ---\n")
    return jinja.from_string(system), jinja.from_string(user)
