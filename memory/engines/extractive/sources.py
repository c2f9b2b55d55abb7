"""Where a name in code comes from: a file's origin, a definition's body, or an id's line."""

import re
from collections.abc import Iterator, Sequence

from memory.engines.extractive.excerpts import is_code
from memory.engines.extractive.notes import Note, NoteSource
from memory.text.code import (
    GAP,
    body_of,
    brief,
    code_shown,
    files_changed,
    files_written,
    is_same_file,
    owner_of,
    text_written,
)
from memory.text.output import legible, printed
from memory.text.prose import excerpt
from memory.text.steps import Step
from memory.text.values import holds, occurrences

LATEST_CHANGES = 2
OPENING_LINES = 6
LINE_CHARS = 110

_NAME = re.compile(r"\w+")


def file_history(path: str, steps: Sequence[Step]) -> Iterator[Note]:
    """Where the agent last wrote a file whole, and its latest changes since."""
    edits: list[Step] = []
    for step in reversed(steps):
        if step.failed or not any(is_same_file(path, each) for each in files_changed(step)):
            continue
        if written := [each for each in files_written(step) if is_same_file(path, each)]:
            opening = _opening(text_written(step, written[0]))
            text = f"The agent wrote {written[0]} itself" + (f":\n{opening}" if opening else ".")
            yield _note(step, "", text)
            break
        edits.append(step)
    for step in edits[:LATEST_CHANGES]:
        new = "" if step.command else _opening(text_written(step, files_changed(step)[0]))
        text = f"The agent changed {path}" + (f", to:\n{new}" if new else f": {brief(step, 240)}")
        yield _note(step, "", text)


def definition(name: str, steps: Sequence[Step], spoken_of: Sequence[str]) -> Iterator[Note]:
    """The body, if it is whole or reaches all else that was spoken of."""
    for step in reversed(steps):
        if name in step.result and (body := body_of(name, code := code_shown(step))):
            opening, _, rest = body.partition("\n")
            others = {each.rpartition(".")[2] for each in spoken_of} - {name}
            if not body.endswith(GAP) or (others and others <= set(_NAME.findall(rest))):
                owner = owner_of(name, code)
                where = f", in class {owner}" if owner else ", in a class that it does not show"
                yield _note(step, brief(step) + where * (owner is not None), body, opening)
            return


def printed_line(value: str, steps: Sequence[Step]) -> Iterator[Note]:
    """For an id. A mere name stands in many lines, and the latest says little of it."""
    for step in reversed(steps) if any(map(str.isdigit, value)) else ():
        is_given = is_code(step) and not step.failed and (step.command or not step.changes)
        if is_given and holds(text := printed(step.result), value):
            at = next(occurrences(value, text))
            line = text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]
            if holds(shown := excerpt(legible(line), 240), value):
                yield _note(step, brief(step), shown, value)
                return


def _opening(content: str) -> str:
    """The first lines, after any imports."""
    lines = [line.rstrip() for line in content[:4_000].split("\n") if line.strip()]
    preamble = ("import ", "from ", "#!", "#include", "use ")
    first = next((n for n, line in enumerate(lines) if not line.startswith(preamble)), 0)
    shown = (
        line[:LINE_CHARS] + GAP * (len(line) > LINE_CHARS)
        for line in lines[first : first + OPENING_LINES]
    )
    return "\n".join((*GAP * bool(first), *shown, *GAP * (len(lines) > first + OPENING_LINES)))


def _note(step: Step, label: str, text: str, quote: str = "") -> Note:
    source = NoteSource(step.turn, 1, label)
    return Note(source, 0, "fact" if label else "done", "line", text, frozenset(), 1.0, quote)
