"""A JSON result in pieces: each field of its own, and each whole row of its lists."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from memory.engines.extractive.quoting.pieces import Quoted, QuotePiece, cut
from memory.text.code import GAP
from memory.text.relevance import vocabulary
from memory.text.tokens import estimate_tokens
from memory.text.values import holds, leaves, naming_key, rows_of

MAX_DEPTH = 5
MAX_ITEMS = 16
MAX_FIELDS = 60
WIDE = 8
NARROW = 5
ROWS_READ = 200
ROWS_OFFERED = 24
VALUE_CHARS = 200
STATE_CHARS = 20
STEM = 5

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Interest:
    """What tells which parts of a record matter."""

    words: Set[str]
    """The starts of the words that people used."""
    since: str
    """What was said, and passed to calls, after the result."""

    @classmethod
    def of(cls, spoken: str, since: str) -> "Interest":
        return cls({word[:STEM] for word in vocabulary(spoken)}, since)

    def share_of(self, text: str) -> float:
        starts = {word[:STEM] for word in vocabulary(text) if len(word) > 2}
        return len(starts & self.words) / max(len(starts), 1)


@dataclass(eq=False)
class RecordList:
    key: str
    size: int
    columns: str = ""
    """The keys of its rows, given once if all have the same."""
    ids: QuotePiece | None = None
    is_part: bool = False

    def opening(self, shown: int) -> str:
        share = f"{shown} of {self.size}" if shown < self.size else f"all {self.size}" * (shown > 1)
        share = "some of its results" if self.is_part else share
        columns = f"as {self.columns}" * bool(self.columns)
        return ", ".join(filter(None, (self.key, share, columns))) or "1 result"


@dataclass(eq=False)
class QuotedRecord(Quoted):
    lists: dict[QuotePiece, RecordList] = field(default_factory=dict)
    drops_remnants: bool = False
    """A few rows of a record's short list would pass for a choice among them."""
    widest: int = WIDE
    """Rows with more columns than this keep only a few."""
    is_part: bool = False
    """The page has only a slice of the result, so its lists cannot be counted."""

    def cost(self, piece: QuotePiece, kept: Sequence[QuotePiece]) -> int:
        size = estimate_tokens(piece.text) + 1 if piece.text else 0
        listing = self.lists.get(piece)
        if listing and piece is not listing.ids and not self._rows(listing, kept):
            size += estimate_tokens(listing.opening(1)) + 4
        return size

    def body(self, pieces: list[QuotePiece]) -> str:
        own = [piece.text for piece in pieces if piece not in self.lists]
        lists = dict.fromkeys(self.lists[piece] for piece in pieces if piece in self.lists)
        if self.drops_remnants:
            lists = {each: None for each in lists if not self._is_remnant(each, pieces)}
        lines = []
        for listing in lists:
            if rows := self._rows(listing, pieces):
                lines.append(f"{listing.opening(len(rows))}: {', '.join(rows)}")
            if listing.ids in pieces and len(rows) < listing.size:
                lines.append(listing.ids.text)
        own += [GAP] * (len(own) + len(lists) < self.places)
        return f" {', '.join(own)}" * bool(own) + "".join(f"\n  {line}" for line in lines)

    def _is_remnant(self, listing: RecordList, pieces: Sequence[QuotePiece]) -> bool:
        is_short = bool(listing.key) and listing.size <= WIDE
        return is_short and 2 * len(self._rows(listing, pieces)) < listing.size

    def _rows(self, listing: RecordList, pieces: Sequence[QuotePiece]) -> list[str]:
        return [p.text for p in pieces if self.lists.get(p) is listing and p is not listing.ids]


def quote_record(quote: QuotedRecord, data: Any, arguments: Any, interest: Interest) -> None:
    """What only repeats the call is left out, since the heading has it."""
    given = arguments if isinstance(arguments, dict) else {}
    given = {k: v for k, v in given.items() if f"{k}={v}" in quote.heading}
    fields = list(islice(_fields(data, "", 0), MAX_FIELDS + 1))
    quote.places += len(fields) > MAX_FIELDS
    named = naming_key(data) if isinstance(data, dict) else None
    for key, value in fields[:MAX_FIELDS]:
        if key in given and given[key] == value:
            continue
        quote.places += 1
        if rows := rows_of(value):
            _add_rows(quote, key, rows, {} if key else given, interest)
        else:
            text = f"{key}: {inline(value)}" if key else inline(value)
            worth = 8.0 if key == named else _worth(key, value, interest)
            quote.add(worth, text, len(quote.pieces))


def _fields(data: Any, key: str, depth: int) -> Iterator[tuple[str, Any]]:
    """An object that is more than a few values is opened, and its fields take its key."""
    is_large = isinstance(data, dict) and (not depth or len(str(data)) > VALUE_CHARS)
    if is_large and data and depth < MAX_DEPTH and not rows_of(data):
        for name, value in data.items():
            yield from _fields(value, f"{key}.{name}" if key else name, depth + 1)
    else:
        yield key, data


def _worth(key: str, value: Any, interest: Interest) -> float:
    """A record's state is in its one-word fields, which bear out a person's claim or refute it."""
    is_state = isinstance(value, bool) or (
        isinstance(value, str) and len(value) <= STATE_CHARS and not any(map(str.isdigit, value))
    )
    if is_state and value != "":
        return 9.5 if interest.share_of(key) or interest.share_of(str(value)) == 1 else 7.0
    if not key or naming_key({key: value}):
        return 6.0 if key and str(value) in interest.since else 4.5
    if isinstance(value, list) and value:
        return 7.2 if any(str(item) in interest.since for item in value[:MAX_ITEMS]) else 6.2
    return 3.5 + 3 * interest.share_of(key) if value not in ("", None, [], {}) else 1.0


def _add_rows(
    quote: QuotedRecord, key: str, rows: list[Any], given: dict[str, Any], interest: Interest
) -> None:
    listing = RecordList(key, len(rows), is_part=quote.is_part and not key)
    rows = [_without(row, given) for row in rows[:ROWS_READ]]
    names = [_name(row) for row in rows]
    matches = [_match(row, interest) for row in rows]
    rows = _narrowed(rows, interest, quote.widest)
    if len(rows) > 1 and len(columns := {_columns(row) for row in rows}) == 1:
        [listing.columns] = columns
    asked_for = interest.share_of(key)
    worths = [
        4.8 + asked_for + 0.8 * bool(name) + 2 * bool(name and name in interest.since) + 1.5 * match
        for name, match in zip(names, matches, strict=True)
    ]
    place = len(quote.pieces)
    for rank, at in enumerate(sorted(range(len(rows)), key=lambda at: -worths[at])[:ROWS_OFFERED]):
        text = inline(rows[at], keyed=not listing.columns)
        quote.lists[quote.add(worths[at] - rank / 5, text, place + at)] = listing
    if (
        all(names)
        and not listing.is_part
        and 2 < len(rows) <= MAX_ITEMS
        and isinstance(rows[0], dict)
    ):
        text = f"each {naming_key(rows[0])}: {', '.join(names)}"
        listing.ids = quote.add(3.0 if key else 5.5, text, place + len(rows))
        quote.lists[listing.ids] = listing


def _narrowed(rows: list[Any], interest: Interest, widest: int) -> list[Any]:
    """Wide rows keep the same few columns: the id, those spoken of, and those that differ most."""
    parts = [row if isinstance(row, list) else [row] for row in rows]
    if not all(isinstance(part, dict) for row in parts for part in row):
        return rows
    flat = [[dict(_columns_of(part)) for part in row] for row in parts]
    columns: dict[str, list[str]] = {}
    for part in (part for row in flat for part in row):
        for key, value in part.items():
            columns.setdefault(key, []).append(inline(value))
    if len(rows) == 1 or max((len(part) for row in flat for part in row), default=0) <= widest:
        return rows

    def telling(key: str) -> float:
        values = set(columns[key])
        length = min(sum(map(len, values)) / len(values), 3) / 3
        is_used = any(len(value) > 2 and holds(interest.since, value) for value in values)
        is_id = bool(naming_key({key: columns[key][0]}))
        # Rows that fall on several days must not read as if on one.
        is_id = is_id or (len(values) > 1 and bool(_DATE.match(columns[key][0])))
        variety = (len(values) - 1) / len(columns[key])
        return 4 * is_id + length * (is_used / 2 + 2 * variety + interest.share_of(key))

    kept = sorted(columns, key=telling, reverse=True)[: min(NARROW, widest)]
    narrow = [
        [{key: value for key, value in part.items() if key in kept} | {GAP: GAP} for part in row]
        for row in flat
    ]
    return [new if isinstance(row, list) else new[0] for row, new in zip(rows, narrow, strict=True)]


def _columns_of(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{name}", inner) for name, inner in value.items())
        else:
            yield key, value


def _match(row: Any, interest: Interest) -> float:
    return interest.share_of(" ".join(text[:VALUE_CHARS] for _, text in islice(leaves(row), 30)))


def _name(row: Any) -> str:
    """The id of a row. One that is itself a list, such as a route's legs, goes by its last."""
    row = row[-1] if isinstance(row, list) and row else row
    return str(row[key]) if isinstance(row, dict) and (key := naming_key(row)) else ""


def _without(row: Any, given: dict[str, Any]) -> Any:
    if not isinstance(row, dict):
        return row
    return {key: value for key, value in row.items() if key not in given or given[key] != value}


def inline(data: Any, keyed: bool = True, depth: int = 0) -> str:
    """JSON without its quotation marks, and without its keys unless `keyed`."""
    if isinstance(data, str):
        text = cut(data, VALUE_CHARS).replace("\n", "\\n")
        return f'"{text}"' if not text or ", " in text else text
    if not isinstance(data, dict | list):
        return "null" if data is None else str(data).lower()
    if depth > MAX_DEPTH:
        return GAP
    items = [*islice(data.items() if isinstance(data, dict) else enumerate(data), MAX_ITEMS)]
    is_keyed = keyed and isinstance(data, dict)
    texts = [f"{k}: " * is_keyed + inline(v, keyed, depth + 1) for k, v in items if k != GAP]
    is_partial = len(data) > MAX_ITEMS or (keyed and len(texts) < len(items))
    text = ", ".join(texts + [GAP] * is_partial)
    return f"{{{text}}}" if isinstance(data, dict) else f"[{text}]"


def _columns(data: Any, depth: int = 0) -> str:
    if depth > MAX_DEPTH or not isinstance(data, dict | list):
        return ""
    if isinstance(data, list):
        shapes = dict.fromkeys(_columns(item, depth + 1) for item in data[:MAX_ITEMS])
        return f"[{', '.join(shapes)}]" if any(shapes) else ""
    items = islice(data.items(), MAX_ITEMS)
    return "{" + ", ".join(f"{k} {_columns(v, depth + 1)}".rstrip() for k, v in items) + "}"
