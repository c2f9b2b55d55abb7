"""Notes from plain output, a line at a time."""

import re
from collections.abc import Iterator
from textwrap import wrap

from memory.engines.extractive.notes import Note, Source
from memory.engines.extractive.statements import MAX_SENTENCE, split_sentences
from memory.values import identifiers

_DEFINITION = re.compile(
    r"(?:\S*\d[:\s-]\s*)?(?:async |export |pub )?(?:def|class|func|fn|function) "
)
_NOISE = re.compile(
    r"</?\w+>(?:-?\d+</\w+>)?$|(?:Requirement already|Collecting|Downloading|Get:\d|Setting up|"
    r"Unpacking|Preparing to|Selecting prev|total \d)"
)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")


def names(text: str) -> list[str]:
    """Capitalised words within a sentence."""
    return _NAME.findall(text)


def read_lines(source: Source, text: str, weight: float) -> Iterator[Note]:
    for raw in text.split("\n"):
        raw = raw.strip()
        if len(raw) < 2 or _NOISE.match(raw):
            continue
        for part in bounded(split_sentences(raw)) if len(raw) > MAX_SENTENCE else (raw,):
            line = " ".join(part.split())
            found = identifiers(line)
            if found and found[0].isdigit() and line.startswith(found[0]):
                del found[0]  # A line number.
            if ", " in line or ". " in line or line[-1] == ".":
                found += names(line)
            if "](http" in line:  # A link says where to look, and seldom what is there.
                yield Note(source, 0, "fact", "line", line, frozenset(found), weight * 0.3, part)
            elif found:
                boost = (
                    2.5 if _DEFINITION.match(line) else 1.0 if " " in line or "." in line else 0.5
                )
                yield Note(source, 0, "fact", "line", line, frozenset(found), weight * boost, part)
            else:
                yield Note(source, 0, "fact", "line", line, frozenset((line,)), weight * 0.1, part)


def bounded(texts: list[str]) -> Iterator[str]:
    """Long texts in pieces. A long run without a space, such as an encoded image, is left out."""
    for text in texts:
        if len(text) <= MAX_SENTENCE:
            yield text
        elif text[:MAX_SENTENCE].isascii():
            kept = " ".join(word for word in text.replace('","', '", "').split() if len(word) < 200)
            yield from wrap(kept, MAX_SENTENCE, break_on_hyphens=False)
        else:
            yield from (text[at : at + MAX_SENTENCE] for at in range(0, len(text), MAX_SENTENCE))
