"""A CSV file that gives runs their outcomes."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from memory.errors import Refused
from memory.files import limits
from memory.grades.outcomes import outcome_named
from memory.text.storable import storable
from memory.transcript import Outcome

MAX_BYTES = 32 * limits.MEGABYTE
LINES_ABOVE = 20
KEYS = {
    **dict.fromkeys(("task_id", "task", "instance_id", "task_name"), "task_id"),
    **dict.fromkeys(("attempt", "trial", "epoch"), "attempt"),
    **{name: name for name in ("run_id", "run", "id", "benchmark", "model", "source_id")},
}
NAMING = {"run_id", "run", "id", "task_id", "source_id"}
VERDICTS = ("outcome", "result", "success", "resolved", "passed", "reward")


class OutcomeRow(NamedTuple):
    line: int
    keys: dict[str, str]
    """What picks the run, by the name of its field or, if that is not certain, its column."""
    outcome: Outcome


class BadRow(NamedTuple):
    line: int
    reason: str


def read_outcomes(content: bytes) -> Iterator[OutcomeRow | BadRow]:
    """Rows whose outcome is blank say nothing, and are passed over."""
    lines = _lines(content)
    above, delimiter, names = _find_header(lines)
    verdict = next(name for name in VERDICTS if name in names)
    used = [KEYS.get(name, name) for name in names if name in KEYS or name == verdict]
    if repeated := [name for name in used if used.count(name) > 1]:
        raise Refused(f"Two columns give the {repeated[0].replace('_', ' ')}. Remove one.")
    for line, cells in _rows(lines, above + 1, delimiter):
        row = dict(zip(names, cells, strict=False))
        keys = {KEYS[name]: cell for name, cell in row.items() if name in KEYS and cell}
        if any(cells[len(names) :]) or verdict not in row:
            yield BadRow(line, f"it has {len(cells)} cells, and the header has {len(names)}.")
        elif not row[verdict]:
            continue
        elif outcome := outcome_named(row[verdict].replace(",", ".")):
            said = {outcome_named(row.get(name, "").replace(",", ".")) for name in VERDICTS[:-1]}
            if {"success", "failure"} <= said:
                yield BadRow(line, "one of its cells says success, and another failure.")
            else:
                yield OutcomeRow(line, keys, outcome)
        else:
            yield BadRow(line, f"{row[verdict][:40]!r} is not success, failure or unknown.")


def _lines(content: bytes) -> list[str]:
    if len(content) > MAX_BYTES:
        raise Refused(f"The file is larger than {limits.in_words(MAX_BYTES)}. Split it.")
    try:
        text = storable(content.decode(json.detect_encoding(content)))
    except UnicodeError:
        raise Refused("The file is not UTF-8 text. Save it as “CSV UTF-8”.") from None
    return io.StringIO(text, newline="").readlines()


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines are above it, such as a title, then its delimiter and its names."""
    for (above, line), delimiter in product(enumerate(lines[:LINES_ABOVE]), ",;\t|"):
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
        names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
        if set(VERDICTS) & set(names) and NAMING & {*map(KEYS.get, names)}:
            return above, delimiter, names
    raise Refused("A header row must name an `outcome` column, and `run_id` or `task_id`.")


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield start + reader.line_num, stripped
    except csv.Error as error:
        raise Refused(
            f"Line {start + reader.line_num} is not valid CSV: {error}. Nothing was changed."
        ) from None
