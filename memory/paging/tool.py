"""The `memory` tool, as an agent sees it."""

import re
from typing import Any

import msgspec

from memory.errors import Refused
from memory.events import Failure, Recall

TOOL_NAME = "memory"
MAX_PAGES = 5
TOOL_SCHEMA: dict[str, Any] = {
    "type": "function",
    "function": {
        "name": TOOL_NAME,
        "description": (
            "Look something up in earlier turns that have left your context. Each page of them "
            "has a cue under 'Exploration Memory'. Choose pages by their cues, and say what you "
            "need from them."
        ),
        "parameters": {
            "type": "object",
            "properties": {
                "pages": {
                    "type": "array",
                    "items": {"type": "integer"},
                    "description": f"Up to {MAX_PAGES} page numbers, in the order to read them.",
                },
                "goal": {"type": "string", "description": "What you want to find out."},
            },
            "required": ["pages", "goal"],
        },
    },
}


class _Arguments(msgspec.Struct):
    goal: str
    pages: list[int] | int | str | None = None


def parse_arguments(arguments: dict[str, Any] | str) -> tuple[str, tuple[int, ...] | None]:
    """The intent and pages of a call. A refusal's message is written for the agent to read."""
    try:
        fields = msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
        parsed = msgspec.convert(fields, _Arguments, strict=False)
    except msgspec.DecodeError as error:
        raise Refused(f'{error}. Call memory like {{"pages": [1], "goal": "..."}}.') from error
    if not parsed.goal.strip():
        raise Refused("The goal is empty. Say what you want to find out.")
    pages = parsed.pages
    if isinstance(pages, str):
        pages = [int(number) for number in re.findall(r"\d{1,9}", pages)]
    return parsed.goal.strip(), (pages,) if isinstance(pages, int) else tuple(pages or ()) or None


def result_text(recall: Recall | Failure) -> str:
    """What the agent reads: the recall and then its caveats, or why there is none."""
    if isinstance(recall, Failure):
        return f"The recall failed: {recall.reason}"
    return "\n".join((recall.text, *(f"Caveat: {caveat.text}" for caveat in recall.caveats)))
