"""Patches, and calls that replace one text with another, as diffs."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, islice

from studio.runs.rendering.spans import MAX_SPANS, StyledText, note

MAX_COMPARED = 300
"""Lines. Comparing takes up to cubic time, so longer texts are shown as removed and added whole."""
CONTEXT_LINES = 2

_HUNK = re.compile(r"^(@@ -\d|\*\*\* (Begin Patch|Update File))", re.MULTILINE)
_PATCH_LINES = re.compile(
    r"(?P<hunk>^(?:@@|\*\*\* |diff --git |index \w|--- [ab/]|\+\+\+ [ab/]).*\n?)"
    r"|(?P<added>^\+.*\n?)|(?P<removed>^-.*\n?)",
    re.MULTILINE,
)
_LINE = re.compile(r"[^\n]+\n?|\n")


def is_patch(text: str) -> bool:
    return bool(_HUNK.search(text))


def patch(text: str, at: int) -> list[StyledText]:
    spans, done = [], 0
    for line in islice(_PATCH_LINES.finditer(text), MAX_SPANS):
        spans.append(StyledText(text[done : line.start()], at + done))
        spans.append(StyledText(line[0], at + line.start(), line.lastgroup or ""))
        done = line.end()
    return [span for span in (*spans, StyledText(text[done:], at + done)) if span.text]


def edit(old: StyledText, new: StyledText, *, whole: bool) -> Iterator[StyledText]:
    """Unless `whole`, unchanged lines far from any change are left out."""
    before, after = _lines(old), _lines(new)
    if max(len(before), len(after)) > MAX_COMPARED:
        steps: Sequence[tuple[str, int, int, int, int]] = [
            ("replace", 0, len(before), 0, len(after))
        ]
    else:
        old_lines, new_lines = ([line.text for line in side] for side in (before, after))
        steps = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    for index, (kind, first, end, new_first, new_end) in enumerate(steps):
        if kind != "equal":
            yield from (line._replace(style="removed line") for line in before[first:end])
            yield from (line._replace(style="added line") for line in after[new_first:new_end])
            continue
        same = [line._replace(style="line") for line in before[first:end]]
        head = CONTEXT_LINES if index else 0
        tail = CONTEXT_LINES if index < len(steps) - 1 else 0
        if not whole and (skipped := len(same) - head - tail) > 1:
            same[head : head + skipped] = [note(f"{skipped} unchanged lines\n")]
        yield from same


def _lines(side: StyledText) -> list[StyledText]:
    lines = _LINE.findall(side.text)
    # The call holds the text as a JSON string, in which each of these takes two characters.
    lengths = (len(line) + sum(map(line.count, '\n\t"\\')) for line in lines)
    starts = accumulate(lengths, initial=side.at or 0)
    return [
        StyledText(line.removesuffix("\n") + "\n", at)
        for line, at in zip(lines, starts, strict=False)
    ]
