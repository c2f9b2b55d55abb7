"""A run's table of contents: its turns by tool and file, with repeats folded into one line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from memory.store.models import Run, StoredEvent
from memory.store.turns import load_turns
from memory.transcript import ToolCall, Turn
from studio.runs.arguments import command_of, file_of

REACH = 150
"""The outline holds this many turns on either side of the reader's."""
SUBJECT_LENGTH = 80

_CHANGE_OF_FOLDER = re.compile(r"\s*cd \S{1,300} *(?:&&|;)")
_FOLDERS = re.compile(r"(?<![^\s'\"=])[.~]?/?(?:[\w.-]{1,60}/){1,12}(?=[\w.-])")


class OutlineStep(NamedTuple):
    """Adjacent turns with equal steps are one line."""

    tool: str
    subject: str
    has_error: bool = False
    is_rewound: bool = False


@dataclass
class OutlineLine:
    first: int
    last: int
    step: OutlineStep
    detail: str
    after_compaction: bool
    children: list[Run]

    @property
    def repeats(self) -> int:
        return self.last - self.first + 1


def outline(run: Run, first: int, last: int) -> Iterator[OutlineLine]:
    recorded = StoredEvent.objects.filter(replay__run=run, origin="recorded", kind="compaction")
    compactions = set(recorded.values_list("turn", flat=True))
    children = defaultdict(list)
    for child in run.children.exclude(parent_call_id="").order_by("pk"):
        children[child.parent_call_id].append(child)

    def sections() -> Iterator[tuple[tuple[OutlineStep, int], Turn]]:
        section = 0
        for turn in load_turns(run, first, last):
            section += turn.number in compactions
            yield (_step(turn), section), turn

    for (step, _), group in groupby(sections(), key=lambda pair: pair[0]):
        turns = [turn for _, turn in group]
        calls = [call for turn in turns for call in turn.tool_calls]
        yield OutlineLine(
            turns[0].number,
            turns[-1].number,
            step,
            step.subject or _short(", ".join(dict.fromkeys(filter(None, map(_hint, calls))))),
            turns[0].number in compactions,
            [child for call in calls for child in children.pop(call.id, ())],
        )


def _step(turn: Turn) -> OutlineStep:
    if not turn.number:
        return OutlineStep("", "The task")
    if not turn.tool_calls:
        reply = turn.messages[0]
        said = _short(reply.content or reply.reasoning).strip("#* ") or "(empty)"
        return OutlineStep(reply.speaker, said, turn.has_error, turn.is_rewound)
    tools = dict.fromkeys(map(_verb, turn.tool_calls))
    subjects = dict.fromkeys(filter(None, map(_subject, turn.tool_calls)))
    tool = "$" if all(map(_is_shell, turn.tool_calls)) else _short(", ".join(tools))
    return OutlineStep(tool, _short(", ".join(subjects)), turn.has_error, turn.is_rewound)


def _is_shell(call: ToolCall) -> bool:
    name = call.name.lower()
    is_named_so = any(word in name for word in ("bash", "shell", "term", "exec")) or name == "run"
    return is_named_so and bool(command_of(call))


def _verb(call: ToolCall) -> str:
    """An editor's `command`, such as `view`, says more than its name."""
    return command_of(call) if file_of(call) and command_of(call).isidentifier() else call.name


def _subject(call: ToolCall) -> str:
    if file := file_of(call):
        return file.rstrip("/").rpartition("/")[2] or file
    command = command_of(call)[:1_000].strip()
    if moved := _CHANGE_OF_FOLDER.match(command):
        command = command[moved.end() :]
    return _short(_FOLDERS.sub("", command))


def _hint(call: ToolCall) -> str:
    values = [call.arguments] if isinstance(call.arguments, str) else call.arguments.values()
    firsts = (value[0] if value and isinstance(value, list) else value for value in values)
    return _short(next((value for value in firsts if isinstance(value, str)), ""))


def _short(text: str) -> str:
    return " ".join(text[: SUBJECT_LENGTH * 3].split())[:SUBJECT_LENGTH]
