"""Writing rows to disk one at a time. The same rows always give the same bytes."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import msgspec

from annotation.datasets.trainers.base import Row

PARQUET_GROUP_BYTES = 2_000_000
LINE_SEPARATORS = {
    separator.encode(): f"\\u{ord(separator):04x}".encode() for separator in "\x85\u2028\u2029"
}
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class RowFile(Protocol):
    def write(self, row: Row) -> None: ...

    def close(self) -> None: ...


class JsonLines:
    def __init__(self, path: Path, typical: Row) -> None:
        self.file = path.open("wb")

    def write(self, row: Row) -> None:
        line = msgspec.json.encode(row)
        if not line.isascii():
            # Some readers end a line at these, and then lose the whole file.
            for separator, escape in LINE_SEPARATORS.items():
                line = line.replace(separator, escape)
        self.file.write(line + b"\n")

    def close(self) -> None:
        self.file.close()


class Parquet:
    def __init__(self, path: Path, typical: Row) -> None:
        import pyarrow.parquet

        self.schema = pyarrow.schema(pyarrow.infer_type([typical]))
        self.writer = pyarrow.parquet.ParquetWriter(path, self.schema, compression="zstd")
        self.group: list[Row] = []
        self.group_bytes = 0

    def write(self, row: Row) -> None:
        self.group.append(row)
        self.group_bytes += len(msgspec.msgpack.encode(row))
        if self.group_bytes > PARQUET_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        if self.group:
            self._flush()
        self.writer.close()

    def _flush(self) -> None:
        import pyarrow

        self.writer.write_table(pyarrow.Table.from_pylist(self.group, self.schema))
        self.group, self.group_bytes = [], 0


class Csv:
    def __init__(self, path: Path, typical: Row) -> None:
        # Excel reads UTF-8 only after a byte order mark.
        self.file = path.open("w", encoding="utf-8-sig", newline="")
        self.writer = csv.DictWriter(self.file, list(typical))
        self.writer.writeheader()

    def write(self, row: Row) -> None:
        self.writer.writerow({name: spreadsheet_safe(value) for name, value in row.items()})

    def close(self) -> None:
        self.file.close()


def spreadsheet_safe(value: Any) -> Any:
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(FORMULA_STARTS)
    ):
        return "'" + value
    return value


ROW_FILES: dict[str, Callable[[Path, Row], RowFile]] = {
    "jsonl": JsonLines,
    "parquet": Parquet,
    "csv": Csv,
}
"""Each takes a path, and a row without nulls that shows the columns and their types."""
