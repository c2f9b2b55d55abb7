"""Prompts from Jinja files, in which no value can close the tags that fence it."""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from memory.engines.model.prompts import as_data
from memory.llm.wire import ChatMessage

if TYPE_CHECKING:
    from jinja2 import Template

USER = "--- user ---\n"
_CLOSING_TAG = re.compile(r"</(\w{1,40})>")
_LOOSE_CLOSING_TAG = re.compile(r"</\s{0,9}(\w{1,40})\s{0,9}>")


def prompt_from(template: Path, **values: object) -> list[ChatMessage]:
    """The file holds the system message, a line `--- user ---`, and the user's message.

    It may include other files of its folder, and `layout.txt`, which explains the turns.
    """
    system, user = _load(template)
    return [
        {"role": "system", "content": system.render(values).strip()},
        {"role": "user", "content": user.render(values).strip()},
    ]


@cache
def _load(template: Path) -> tuple["Template", "Template"]:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    sources = (path.read_text(encoding="utf-8") for path in template.parent.glob("*.txt"))
    fences = {name for source in sources for name in _CLOSING_TAG.findall(source)}

    def defused(tag: re.Match[str]) -> str:
        return "<\\" + tag[0][1:] if tag[1].lower() in fences else tag[0]

    jinja = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        finalize=lambda value: _LOOSE_CLOSING_TAG.sub(defused, as_data(value)),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    system, user = template.read_text(encoding="utf-8").split(USER)
    return jinja.from_string(system), jinja.from_string(user)
