"""A call is given an identifier, address or path that appears in no earlier turn."""

import re
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.id_arguments import id_arguments
from memory.findings.parsed_run import ParsedRun
from memory.text.effects import READ_CHARS
from memory.text.prose import excerpt, has_any, quoted
from memory.text.steps import Step
from memory.text.values import leaves

MAX_SEARCHES = 40
"""A value that is not a word of an earlier turn is looked for in all of them, which is slow."""

_AROUND_VALUES = bytes.maketrans(b"\"'`,;:()[]{}<>#*=", b" " * 17)
_PLACEHOLDER = re.compile(
    r"""["'=](<?(?:your|insert)[_-][\w-]{2,40}>?|[\w/.]{0,40}path[/_]to[/_][\w/.-]{1,60})["'&]""",
    re.I,
)
_PLACEHOLDER_HINTS = ("your", "insert", "path/to", "path_to")
_MISSING_FILE = re.compile(r"No such file or directory: '([^'\n]{1,200}\.\w{2,5})'")
_DEAD_LINK = re.compile(r"\b404\b|not found", re.I)


def find(run: ParsedRun) -> Iterator[Finding]:
    texts: list[str] = []
    known: set[bytes] = set()
    searched: set[str] = set()
    read = 0
    for step, name, value in ((s, *found) for s in run.steps for found in _suspects(s)):
        for message in (m for turn in run.turns[read : step.turn] for m in turn.messages):
            # What a lone agent said is no support for what it does. A teammate's word is.
            if message.role != "assistant" or message.speaker:
                texts.append(message.content.lower())
                known.update(_words(texts[-1]))
        read = step.turn
        wanted = value.lower().lstrip("#")
        if known.issuperset(_words(wanted)) or wanted in searched:
            continue
        if len(searched) == MAX_SEARCHES:
            return
        searched.add(wanted)
        if not any(wanted in text for text in texts):
            yield _finding(step, name, value)


def _words(text: str) -> list[bytes]:
    return text.encode(errors="replace").replace(b". ", b" ").translate(_AROUND_VALUES).split()


def _suspects(step: Step) -> Iterator[tuple[str, str]]:
    """Values that must come from somewhere. Paths and links count only once they prove wrong."""
    yield from id_arguments(step)
    code = "" if step.changes else step.command[:READ_CHARS]
    if has_any(code, _PLACEHOLDER_HINTS) and (placeholder := _PLACEHOLDER.search(code)):
        yield "", placeholder[1]
    if not step.failed:
        return
    missing = _MISSING_FILE.search(step.result[-READ_CHARS:])
    if missing and missing[1] in step.signature and not step.changes:
        yield "the file", missing[1]
    if _DEAD_LINK.search(step.complaint):
        for _, value in leaves(step.call.arguments):
            if value.startswith(("http://", "https://")):
                yield "the address", value


def _finding(step: Step, name: str, value: str) -> Finding:
    text = f"Uses {name} `{excerpt(value, 80)}`, which no earlier result or request gave."
    if not name:
        text = f"Runs code with the placeholder `{value}`, as no earlier turn gave a real value."
    elif step.failed and step.complaint:
        text += f" The call fails: {quoted(step.complaint)}"
    return Finding("ungrounded", step.turn, text, (step.turn - 1,))
