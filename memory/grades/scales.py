"""Which scores go beyond 0 to 1 somewhere in a file. A 1 out of 5 looks like a pass by itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from memory.errors import Refused
from memory.files.json_values import Json
from memory.files.parquet import PARQUET_MAGIC, parquet_records
from memory.files.records import Record, read_records
from memory.files.sources import DAMAGE, Source
from memory.files.tables import is_table, table_records
from memory.grades.scores import off_scale_in, scores_in, with_extras

MAX_WRAPPING = 4


class _Scan(NamedTuple):
    scored_runs: int
    off_scale: frozenset[str]


class Scales:
    """Reads a file a second time, since its first run is stored before its last has been seen."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.alike: dict[tuple[PurePosixPath, str], list[Source]] = defaultdict(list)
        for source in sources:
            self.alike[_kind(source)].append(source)
        self.scans: dict[PurePosixPath, _Scan] = {}
        self.of_folders: dict[tuple[PurePosixPath, str], frozenset[str]] = {}

    def off_scale(self, source: Source) -> frozenset[str]:
        """Files that hold one run each are judged together with the others in their folder."""
        own = self._scan(source)
        if own.scored_runs != 1:
            return own.off_scale
        if (kind := _kind(source)) not in self.of_folders:
            scans = map(self._scan, self.alike[kind])
            names = (name for scan in scans if scan.scored_runs == 1 for name in scan.off_scale)
            self.of_folders[kind] = frozenset(names)
        return own.off_scale | self.of_folders[kind]

    def _scan(self, source: Source) -> _Scan:
        if source.path not in self.scans:
            runs, names = 0, set[str]()
            # Reading the file for its runs reports what is wrong with it.
            with suppress(*DAMAGE, Refused, RecursionError):
                for fields in (found for value in _values(source) for found in _scored(value)):
                    runs += 1
                    names |= off_scale_in(fields)
            self.scans[source.path] = _Scan(runs, frozenset(names))
        return self.scans[source.path]


def _kind(source: Source) -> tuple[PurePosixPath, str]:
    return source.path.parent, source.path.suffix


def _values(source: Source) -> Iterator[Any]:
    with source.open() as stream:
        head = stream.peek(512)
        if head.startswith(PARQUET_MAGIC):
            records: Iterable[object] = parquet_records(source, lambda _: None)
        else:
            records = (table_records if is_table(source.name, head) else read_records)(stream)
        yield from (record.value for record in records if isinstance(record, Record))


def _scored(value: Any, depth: int = 0) -> Iterator[Json]:
    """The records with scores, however they are wrapped. A download's outcomes are settled."""
    if isinstance(value, dict):
        if "cuebook" in value or "role" in value:
            return
        if scores_in(fields := with_extras(value)) and not _wraps_scored(value, depth):
            yield fields
            return
        value = list(value.values())
    if isinstance(value, list) and depth < MAX_WRAPPING:
        for item in value:
            if isinstance(item, dict | list):
                yield from _scored(item, depth + 1)


def _wraps_scored(record: Json, depth: int) -> bool:
    """A file's `mean_score` may stand beside its list of runs."""
    lists = (value for value in record.values() if isinstance(value, list))
    return not depth and any(
        scores_in(item) and any(isinstance(inner, list) for inner in item.values())
        for items in lists
        for item in items[:1]
        if isinstance(item, dict) and "role" not in item
    )
