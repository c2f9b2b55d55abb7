"""A CSV file's rows, as the records that a JSON Lines file would give."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, product
from typing import Any

from memory.files import limits
from memory.files.json_values import from_python
from memory.files.records import NOT_RECORDS, Broken, NotJson, Record

SEPARATORS = ",;\t|"
LINES_ABOVE = 10
"""How far down the header may be, below a title or Excel's `sep=`."""
LONGEST_NAME = 100
PYTHON_LIST = ("[{'", "[('")
JSON_CELL = re.compile(rb"""[,;\t|\n]"\[\s{0,9}\{\s{0,9}(?:""|')""")

csv.field_size_limit(limits.RECORD_CHARACTERS)


def is_table(name: str, head: bytes) -> bool:
    """By its name, or by a cell that holds a list of objects, whose quotes CSV doubles."""
    opening = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    is_named = name.lower().endswith((".csv", ".tsv"))
    return not opening.startswith((b"{", b"[")) and (is_named or bool(JSON_CELL.search(opening)))


def table_records(stream: io.BufferedReader) -> Iterator[Record | Broken]:
    """A column `Task ID` is named `task_id`. An empty cell is no field."""
    encoding = json.detect_encoding(stream.peek(4)[:4])
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = io.TextIOWrapper(stream, encoding, errors, newline="")
    lines = iter(lambda: text.readline(limits.RECORD_CHARACTERS), "")
    opening = list(islice(lines, LINES_ABOVE + 1))
    start, separator = _header(opening)
    rows = csv.reader(chain(opening[start:], lines), delimiter=separator, skipinitialspace=True)
    header = next(rows)
    names = ["_".join(name.lower().replace("-", " ").split()) for name in header]
    line = start + rows.line_num + 1
    try:
        for row in rows:
            if any(row[len(names) :]):
                yield Broken(line, f"the row has {len(row)} cells, and the header {len(names)}.")
            elif row != header and any(map(str.strip, row)):
                cells = zip(names, row, strict=False)
                fields = {name: _value(cell) for name, cell in cells if name and cell}
                yield Record(line, fields, sum(map(len, row)))
            line = start + rows.line_num + 1
    except csv.Error as error:
        yield Broken(line, f"the CSV is not valid: {error}. The rest of the file was not read.")


def _header(lines: list[str]) -> tuple[int, str]:
    """The line and the separator that give the most names. A title has fewer than a header."""
    best = (0, 0, ",")
    filled = [number for number, line in enumerate(lines) if line.strip(f' \r\n"{SEPARATORS}')]
    for (number, _), separator in product(pairwise(filled), SEPARATORS):
        if len(line := lines[number]) > 100 * LONGEST_NAME or "{" in line or "\0" in line:
            break
        names = [name for name in next(csv.reader([line], delimiter=separator)) if name.strip()]
        is_header = all(len(name) <= LONGEST_NAME for name in names) and not line.startswith("sep=")
        # Rows may have more separators in their text, but are no lists of words.
        if is_header and len(names) > best[0] and (best[0] < 2 or all(map(_is_name, names))):
            best = (len(names), number, separator)
    if not best[0]:
        raise NotJson(NOT_RECORDS)
    return best[1:]


def _is_name(cell: str) -> bool:
    return cell.strip().replace(" ", "_", 2).replace(".", "_").isidentifier()


def _value(cell: str) -> Any:
    """pandas writes a list of messages as Python would."""
    if cell.startswith(PYTHON_LIST):
        return from_python(cell) or cell
    return cell if "\n" in cell else cell.strip()
