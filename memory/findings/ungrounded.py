"""A call is given an identifier, address or path that appears in no earlier turn."""

import re
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.identifiers import identifiers
from memory.findings.run import Run, pieces
from memory.prose import excerpt, quoted
from memory.steps import READ_CHARS, Step
from memory.values import leaves

_PLACEHOLDER = re.compile(
    r"""["'=](<?(?:your|insert)[_-][\w-]{2,40}>?|[\w/.]{0,40}path[/_]to[/_][\w/.-]{1,60})["'&]""",
    re.I,
)
_MISSING_FILE = re.compile(r"No such file or directory: '([^'\n]{1,200}\.\w{2,5})'")
_DEAD_LINK = re.compile(r"\b404\b|not found", re.I)


def find(run: Run) -> Iterator[Finding]:
    suspects = [(step, *suspect) for step in run.steps for suspect in _suspects(step)]
    known: set[bytes] = set()
    read = 0
    reported = set()
    for step, name, value in suspects:
        for turn in run.turns[read : step.turn]:
            for message in turn.messages:
                # What a lone agent said is no support for what it does. A teammate's word is.
                if message.role != "assistant" or message.speaker:
                    known.update(pieces(message.content))
        read = step.turn
        if step.turn in reported or known.issuperset(pieces(value)):
            continue
        reported.add(step.turn)
        known.update(pieces(value))
        text = f"Uses {name} `{excerpt(value, 80)}`, which no earlier result or request gave."
        if step.failed and step.complaint and name != "the placeholder":
            text += f" The call fails: {quoted(step.complaint)}"
        yield Finding("ungrounded", step.turn, text, (step.turn - 1,))


def _suspects(step: Step) -> Iterator[tuple[str, str]]:
    """Values that must come from somewhere. Paths and links count only once they prove wrong."""
    yield from identifiers(step)
    if step.command and (placeholder := _PLACEHOLDER.search(step.command[:READ_CHARS])):
        yield "the placeholder", placeholder[1]
    if not step.failed:
        return
    missing = _MISSING_FILE.search(step.result[-READ_CHARS:])
    if missing and missing[1] in step.signature and (step.command or not step.changes):
        yield "the file", missing[1]
    if _DEAD_LINK.search(step.complaint):
        for _, value in leaves(step.call.arguments):
            if value.startswith(("http://", "https://")):
                yield "the address", value
