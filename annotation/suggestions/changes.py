"""The changes that a run leaves behind, as opposed to its scratch work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from annotation.suggestions.mentions import first_mentions, spacing
from memory.findings.parsed_run import ParsedRun
from memory.text.code import paths_of
from memory.text.effects import changing_part
from memory.text.steps import Step
from memory.transcript import Turn

READ_CHARS = 50_000

_FILE = re.compile(r"(?<![\w-])[\w-]{1,80}\.[a-z]{1,4}\b")
_AROUND_FILES = spacing("/\\:'\"`(),[]<>=")


class Change(NamedTuple):
    step: Step
    file: str
    """The name of the file that is edited, or nothing where a tool changes some other thing."""


def lasting_changes(run: ParsedRun) -> Iterator[Change]:
    """A file counts when the request or a result named it before the agent first wrote to it."""
    steps = [Change(step, _file(step)) for step in run.steps if step.changes]
    written = {file.encode(): step.turn for step, file in reversed(steps) if file}
    turns = run.turns[: max(written.values(), default=0)]
    named = first_mentions(written, map(_given, turns))
    for change in steps:
        if not change.file:
            if not change.step.command:
                yield change
        elif named.get(name := change.file.encode(), len(turns)) < written[name]:
            yield change


def _given(turn: Turn) -> bytes:
    texts = (m.content[:READ_CHARS] for m in turn.messages if m.role != "assistant")
    return "\n".join(texts).encode(errors="replace").replace(b". ", b" ").translate(_AROUND_FILES)


def _file(step: Step) -> str:
    target = changing_part(step.command) or next(paths_of(step), "")[:1_000]
    return "".join(_FILE.findall(target)[-1:])
