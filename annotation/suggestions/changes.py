"""The changes that a run leaves behind, as opposed to its scratch work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory.findings.parsed_run import ParsedRun
from memory.text.code import paths_of
from memory.text.effects import changing_part
from memory.text.steps import Step

READ_CHARS = 50_000

_FILE = re.compile(r"(?<![\w-])[\w-]{1,80}\.[a-z]{1,4}\b")
_AROUND_FILES = bytes.maketrans(b"/\\:'\"`(),[]<>=", b" " * 14)


class Change(NamedTuple):
    step: Step
    file: str
    """The name of the file that is edited, or nothing where a tool changes some other thing."""


def lasting_changes(run: ParsedRun) -> Iterator[Change]:
    """A file counts when the request or a result named it before the agent first wrote to it."""
    known: set[bytes] = set()
    scratch: set[str] = set()
    read = 0
    for step in (step for step in run.steps if step.changes):
        if not (file := _file(step)):
            if not step.command:
                yield Change(step, "")
            continue
        for message in (m for turn in run.turns[read : step.turn] for m in turn.messages):
            if message.role != "assistant":
                text = message.content[:READ_CHARS].encode(errors="replace")
                known.update(text.replace(b". ", b" ").translate(_AROUND_FILES).split())
        read = step.turn
        if file not in scratch and file.encode() in known:
            yield Change(step, file)
        else:
            scratch.add(file)


def _file(step: Step) -> str:
    target = changing_part(step.command) or next(paths_of(step), "")[:1_000]
    return "".join(_FILE.findall(target)[-1:])
