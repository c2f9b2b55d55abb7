"""Notes from plain output, a line at a time."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from memory.engines.extractive.notes import Note, NoteSource
from memory.text.output import VERDICT, legible, printed
from memory.text.prose import names
from memory.text.statements import MAX_SENTENCE, split_sentences
from memory.text.values import identifiers

LANDMARK = 2.5
"""The weight of a definition, a test's verdict or an error."""

_LANDMARK = re.compile(
    r"(?:\S{0,200}\d[:\s-] ?)?(?:async |export |pub )?(?:def|class|func|fn|function) \w+ ?[(:<{]"
    rf"|{VERDICT.pattern}"
)
_PIECE = re.compile(rf"\S{{200,}}+|(\S.{{0,{MAX_SENTENCE - 1}}})(?!\S)")
_LISTING = re.compile(r"[-dl][-rwxst]{9}|File (?:\"|created succ)|The file \S+ has been |[A-Z]+:\w")


def read_lines(source: NoteSource, text: str, weight: float) -> Iterator[Note]:
    places = count()
    for raw in filter(None, map(str.strip, printed(text).split("\n"))):
        for part in bounded(split_sentences(raw)) if len(raw) > MAX_SENTENCE else (raw,):
            place = next(places)
            if read := _read(part):
                line, values, worth = read
                yield Note(
                    source, 0, "fact", "line", line, values, weight * worth, part, place=place
                )


@lru_cache(maxsize=8_192)  # Coding agents print the same lines again and again.
def _read(raw: str) -> tuple[str, frozenset[str], float] | None:
    if len(line := legible(raw)) < 2:
        return None
    found = identifiers(line)
    if found and found[0].isdigit() and line.startswith(found[0]):
        del found[0]  # A line number.
    if ", " in line or ". " in line or line.endswith("."):
        found += names(line)
    return line, frozenset(found or (line,)), _worth(line, found)


def _worth(line: str, found: list[str]) -> float:
    if "](http" in line:  # A link says where to look, and seldom what is there.
        return 0.3
    if _LANDMARK.match(line):
        return LANDMARK if found else LANDMARK * 3  # A verdict says much with no value in it.
    if not found:
        return 0.1
    return 1.0 if (" " in line or "." in line) and not _LISTING.match(line) else 0.6


def bounded(texts: list[str]) -> Iterator[str]:
    """Long texts in pieces. A long run without a space, such as an encoded image, is left out."""
    for text in texts:
        if len(text) <= MAX_SENTENCE:
            yield text
        elif text[:MAX_SENTENCE].isascii():
            yield from filter(None, _PIECE.findall(text.replace('","', '", "')))
        else:
            yield from (text[at : at + MAX_SENTENCE] for at in range(0, len(text), MAX_SENTENCE))
