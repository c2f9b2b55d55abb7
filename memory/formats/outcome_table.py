"""A CSV file that gives runs their outcomes."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from memory.errors import Refused
from memory.formats import limits
from memory.formats.fields import outcome_named
from memory.text import storable
from memory.transcript import Outcome

MAX_BYTES = 32 * limits.MEGABYTE
KEYS = {
    **dict.fromkeys(("run_id", "run"), "id"),
    **dict.fromkeys(("task_id", "task", "instance_id", "task_name"), "task_id"),
    **dict.fromkeys(("attempt", "trial", "epoch"), "attempt"),
    **{name: name for name in ("id", "benchmark", "model", "source_id")},
}
VERDICTS = ("outcome", "result", "success", "resolved", "passed", "reward")


class OutcomeRow(NamedTuple):
    line: int
    keys: dict[str, str]
    """What picks the run, by the name of its field."""
    outcome: Outcome


class BadRow(NamedTuple):
    line: int
    reason: str


def read_outcomes(content: bytes) -> Iterator[OutcomeRow | BadRow]:
    """Rows whose outcome is blank say nothing, and are passed over."""
    rows = _rows(content)
    _, header = next(rows, (0, []))
    names = [re.sub(r"[\s-]+", "_", name.lower()) for name in header]
    verdict = next((name for name in VERDICTS if name in names), None)
    if verdict is None or {"id", "task_id", "source_id"}.isdisjoint(map(KEYS.get, names)):
        raise Refused("The first row must name an `outcome` column, and `run_id` or `task_id`.")
    used = [KEYS.get(name, name) for name in names if name in KEYS or name == verdict]
    if repeated := [name for name in used if used.count(name) > 1]:
        raise Refused(f"Two columns give the {repeated[0].replace('_', ' ')}. Remove one.")
    for line, cells in rows:
        row = dict(zip(names, cells, strict=False))
        keys = {KEYS[name]: cell for name, cell in row.items() if name in KEYS and cell}
        if any(cells[len(names) :]) or verdict not in row:
            yield BadRow(line, f"it has {len(cells)} cells, and the first row has {len(names)}.")
        elif not row[verdict]:
            continue
        elif outcome := outcome_named(row[verdict].replace(",", ".")):
            yield OutcomeRow(line, keys, outcome)
        else:
            yield BadRow(line, f"{row[verdict][:40]!r} is not success, failure or unknown.")


def _rows(content: bytes) -> Iterator[tuple[int, list[str]]]:
    if len(content) > MAX_BYTES:
        raise Refused(f"The file is larger than {limits.in_words(MAX_BYTES)}. Split it.")
    try:
        text = storable(content.decode(json.detect_encoding(content)))
    except UnicodeError:
        raise Refused("The file is not UTF-8 text. Save it as “CSV UTF-8”.") from None
    header = text.lstrip().partition("\n")[0]
    delimiter = max(",;\t", key=header.count)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise Refused(
            f"Line {reader.line_num} is not valid CSV: {error}. Nothing was changed."
        ) from None
