"""A Parquet file's rows, as the records that a JSON Lines file would give."""

from collections.abc import Callable, Iterator
from typing import Any

from memory.errors import Refused
from memory.files.records import Record
from memory.files.sources import Source, check_size, seekable

PARQUET_MAGIC = b"PAR1"


def parquet_records(source: Source, on_read: Callable[[int], None]) -> Iterator[Record]:
    """Each record's `line` is its row number, from 1."""
    import pyarrow
    from pyarrow import parquet

    try:
        with seekable(source) as stream:
            table = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_size(sum(group.total_byte_size for group in groups), source.size)
            rows = (row for batch in table.iter_batches(batch_size=16) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                on_read(source.size * number // max(table.metadata.num_rows, number))
                yield Record(number, _as_json(row))
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise Refused(
            f"the Parquet file is damaged or cut short ({error}). Copy it again."
        ) from None


def _as_json(value: Any) -> Any:
    """Drop nulls: Arrow gives every object in a column the fields of all the others."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if value is None or isinstance(value, str | int | float) else str(value)
