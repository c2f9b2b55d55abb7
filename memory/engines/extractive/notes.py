"""Notes: the smallest pieces of a turn that still mean something, and how they are written out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

from memory.text.code import GAP
from memory.text.tokens import estimate_tokens
from memory.text.values import identifiers

Kind = Literal["request", "fact", "said", "diagnosis", "ruled_out", "blocker", "doubt", "lead"]
Shape = Literal["field", "line", "sentence"]

READABLE = 0.7
"""A line or a sentence that weighs less is a scrap, and is kept only to fill a budget."""

_HEADING = re.compile(r"(?:- )?\[turn (\d+)\] ?(.*)")
_TIME = re.compile(r"\d-\d\dT\d\d|^\d\d:\d\d|^0x|^[\da-f]{20,}$")


@dataclass(eq=False)
class NoteSource:
    """A message, as a heading over the notes that were taken from it."""

    turn: int
    order: int
    label: str
    """Who spoke, or the call that was answered."""
    by_agent: bool = False
    tool: str = ""

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.heading) + 2

    @property
    def heading(self) -> str:
        return f"[turn {self.turn}] {self.label}:" if self.label else f"[turn {self.turn}]"


@dataclass(eq=False)
class ResultList:
    """The records of one list. A few of them must not read as all that there were."""

    key: str
    """Empty if the list is the result itself."""
    ids: list[str] = field(default_factory=list)

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.opening(1) + self.closing(1))

    def opening(self, shown: int) -> str:
        share = f" ({shown} of {len(self.ids)})" if shown < len(self.ids) else ""
        return f"in {self.key}{share}, " if self.key else ""

    def closing(self, shown: int) -> str:
        is_whole = self.key or shown >= len(self.ids)
        return "" if is_whole else f" ({shown} of {len(self.ids)} results)"


@dataclass(eq=False, slots=True)
class Note:
    source: NoteSource
    order: int
    kind: Kind
    shape: Shape
    text: str
    values: frozenset[str]
    """What the note would add to a context. A note with no identifier adds its own text."""
    weight: float
    """How likely a later turn is to need it."""
    quote: str = ""
    """The words as they stand in the turn, where they differ from `text`."""
    anchor: "Note | None" = None
    """The field that says which record this one belongs to. It is always shown too."""
    opens_record: bool = False
    companions: "tuple[Note, ...]" = ()
    """On the field that opens a record: the few others that a reader needs beside it."""
    under: str = ""
    """For a field: the key of the list or object that holds its record."""
    listing: ResultList | None = None
    """On the field that opens a record: the list or object that holds the record."""
    place: int = 0
    """For a line or a sentence: its position in the message, which tells what stood together."""
    _tokens: int = 0

    @property
    def tokens(self) -> int:
        self._tokens = self._tokens or estimate_tokens(self.text) + 1 + (self.shape == "line")
        return self._tokens

    @property
    def is_argument(self) -> bool:
        return self.source.by_agent and self.kind == "fact"

    @property
    def record(self) -> "Note":
        return self if self.opens_record or self.anchor is None else self.anchor

    @property
    def outermost(self) -> "Note":
        return self.anchor.outermost if self.anchor else self


@lru_cache(maxsize=65_536)
def worth(value: str) -> float:
    """How much a value is worth keeping. Ids and paths cannot be guessed; a count matters less."""
    if _TIME.search(value):
        return 0.1
    if not any(character.isalpha() for character in value):
        return 1.0 if value.count("-") == 2 else 0.25
    if " " in value or value.isalpha():
        return 0.5 if value.islower() or " " in value else 0.8
    if len(value) > 70 or value.startswith("www."):
        return 0.4
    return 1.5 if "/" in value or any(character.isdigit() for character in value) else 1.0


def render(notes: Iterable[Note], terse: bool = False) -> str:
    """Notes in the order of the run, each under its turn and its source.

    Unless `terse`, a mark stands wherever something was left out between two of them.
    """
    ordered = sorted(notes, key=lambda note: (note.source.turn, note.source.order))
    groups: dict[NoteSource, list[Note]] = {}
    for note in ordered:
        groups.setdefault(note.source, []).append(note)
    return "\n".join(
        source.heading + _joined(sorted(group, key=lambda note: note.order), terse)
        for source, group in groups.items()
    )


def _records(notes: list[Note], terse: bool) -> Iterator[str]:
    records: dict[Note, list[str]] = {}
    for note in notes:
        texts = records.setdefault(note.record, [])
        texts.insert(0 if note.opens_record else len(texts), note.text)
    if terse:
        yield from map(", ".join, records.values())
        return
    shown: dict[ResultList, list[Note]] = {}
    for record in records:
        if record.listing:
            shown.setdefault(record.listing, []).append(record)
    before = None
    # The result's own fields go first, or they would read as those of the list before them.
    for record in sorted(records, key=lambda each: each.opens_record):
        text, listing = ", ".join(records[record]), record.listing
        # Without its list's name, a past payment reads like a balance.
        if listing and listing is not before:
            text = listing.opening(len(shown[listing])) + text
        if listing and record is shown[listing][-1]:
            text += listing.closing(len(shown[listing]))
        before = listing
        yield text


def _joined(notes: list[Note], terse: bool) -> str:
    if all(note.shape == "field" for note in notes):
        return " " + "; ".join(_records(notes, terse))
    texts = [notes[0].text]
    for before, note in pairwise(notes):
        texts += [note.text] if terse or note.place == before.place + 1 else [GAP, note.text]
    if len(texts) == 1:
        return ("\n  " if "\n" in texts[0] and notes[0].source.label else " ") + _indented(texts[0])
    if any(note.shape == "line" for note in notes):
        return "".join(f"\n  {_indented(text)}" for text in texts)
    *earlier, last = texts
    ends = f".!?:。{GAP}"
    return " " + "".join(f"{text}{' ' if text[-1] in ends else '; '}" for text in earlier) + last


def _indented(text: str) -> str:
    return text.replace("\n", "\n  ")


def read_back(text: str) -> Iterator[Note]:
    """The notes in a text that `render` wrote, such as the summary so far."""
    source = NoteSource(0, 0, "")
    lines = text.split("\n")
    for order, line in enumerate(lines):
        if heading := _HEADING.fullmatch(line):
            alone = line.endswith(":") and lines[order + 1 : order + 2] != []
            source = NoteSource(
                int(heading[1]), order, heading[2].removesuffix(":") if alone else ""
            )
            line = "" if alone else heading[2]
        if (line := line.strip()) and line != GAP:
            values = frozenset(identifiers(line) or (line,))
            yield Note(source, order, "fact", "line", line, values, 1.0, place=order * 2)
