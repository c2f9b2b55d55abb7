"""Notes from JSON: one for each field, tied to the field that names its record."""

import re
from typing import Any

from memory.engines.extractive.lines import read_lines
from memory.engines.extractive.notes import Note, NoteSource, ResultList, worth
from memory.text.values import ID_KEY, MAX_DEPTH, identifiers, naming_key

MAX_FIELD_LENGTH = 120
LISTED_PER_NOTE = 8
COMPANIONS = 4

_CLOCK = re.compile(r"\d\d:\d\d[:\d+]{0,5}")


class FieldReader:
    def __init__(self, source: NoteSource) -> None:
        self._source = source
        self._notes: list[Note] = []
        self._listings: dict[tuple[Note | None, str], ResultList] = {}

    def read(self, data: Any, weight: float) -> list[Note]:
        self._value(data, "", None, weight, 0)
        return self._notes

    def _value(self, data: Any, key: str, anchor: Note | None, weight: float, depth: int) -> None:
        if depth > MAX_DEPTH:
            return
        if isinstance(data, dict):
            self._record(data, key, anchor, weight, depth, listed=False)
            return
        scalars = [str(item) for item in data if not isinstance(item, dict | list)]
        if any(len(item) > MAX_FIELD_LENGTH or "\n" in item for item in scalars):
            self._notes += read_lines(self._source, "\n".join(scalars), weight)
            scalars = []
        for start in range(0, len(scalars), LISTED_PER_NOTE):
            items = scalars[start : start + LISTED_PER_NOTE]
            self._add(f"{key or 'items'}: {', '.join(items)}", items, weight, items[0], anchor)
        for position, item in enumerate(data):
            fading = weight / (1 + position / 8)
            if isinstance(item, dict):
                self._record(item, key, anchor, fading, depth + 1, listed=True)
            elif isinstance(item, list):
                self._value(item, key, anchor, fading, depth + 1)

    def _record(
        self,
        data: dict[str, Any],
        under: str,
        anchor: Note | None,
        weight: float,
        depth: int,
        listed: bool,
    ) -> None:
        named = naming_key(data, listed)
        prefix = f"{under}." if under and not named else ""
        start = len(self._notes)
        if named:
            listing = self._listings.setdefault((anchor, under), ResultList(under))
            anchor = self._field(named, data[named], anchor, weight)
            if under or listed:
                anchor.listing = listing
                listing.ids.append(anchor.quote)
            anchor.opens_record, anchor.under = True, under
        for key, value in data.items():
            if isinstance(value, dict) and _is_code(key) and key not in value.values():
                self._value({"key": key} | value, under, anchor, weight, depth + 1)
            elif isinstance(value, dict | list):
                self._value(value, under if _is_code(key) else key, anchor, weight, depth + 1)
            elif isinstance(value, str) and (len(value) > MAX_FIELD_LENGTH or "\n" in value):
                self._notes += read_lines(self._source, value, 1.0)
            elif key != named and value is not None and value != "":
                self._field(prefix + key, value, anchor, weight)
        if named and anchor:
            own = [note for note in self._notes[start + 1 :] if note.anchor is anchor]
            anchor.companions = _companions(anchor, own)

    def _field(self, key: str, value: Any, anchor: Note | None, weight: float) -> Note:
        shown = str(value).lower() if isinstance(value, bool) else str(value)
        text = f"{key}: {shown}"
        if not isinstance(value, str) or len(shown) < 3:  # It means something only in its record.
            return self._add(
                text, [f"{text} {anchor and anchor.text}"], weight * 0.2, shown, anchor
            )
        values = [text, *identifiers(shown)]
        return self._add(text, values, weight * (1.5 if ID_KEY.search(key) else 1), shown, anchor)

    def _add(
        self, text: str, values: list[str], weight: float, quote: str, anchor: Note | None
    ) -> Note:
        note = Note(
            self._source, 0, "fact", "field", text, frozenset(values), weight, quote, anchor
        )
        self._notes.append(note)
        return note


def _is_code(key: str) -> bool:
    """Whether a key is itself data, as in an object of orders by their ids."""
    return len(key) > 4 and key[-2:].isdigit()


def _companions(anchor: Note, fields: list[Note]) -> tuple[Note, ...]:
    """The first fields that describe the record, and repeat neither its id nor the call."""
    telling = [
        note
        for note in fields
        if not note.opens_record and note.quote not in anchor.text
        if note.text.replace(": ", "=") not in anchor.source.label
        if 0.1 < worth(note.quote) < 1.5 or _CLOCK.fullmatch(note.quote)
    ]
    plain = [note for note in telling if "." not in note.text.partition(":")[0]]
    return tuple(plain[:COMPANIONS])
