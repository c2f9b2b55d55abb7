"""Hands a file's records to the readers that recognise them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from memory.errors import Refused
from memory.files import limits
from memory.files.json_values import Json
from memory.files.records import TOO_DEEP, Broken, Record
from memory.files.results import Found, Rejected, Result, Skipped
from memory.formats.readers.labels import with_grade
from memory.formats.readers.log_file import LogFile
from memory.formats.registry import RECORD_READERS, ROW_READERS, RowReader
from memory.formats.repairs import mend, repaired
from memory.transcript import Transcript

NOT_A_RUN = "this record is not a run in any format that Cuebook reads."
WRAPPERS = (
    *("data", "runs", "results", "records", "rows", "row", "traces", "trajectories"),
    *("conversations", "examples", "events", "items", "spans", "body"),
)
"""Names under which APIs and scripts put what would otherwise be a file of its own."""
_EVENT_FILE = re.compile(r"(\d+|event-\d+-[\w-]+)\.json")
MAX_WRAPPING = 3
LONGEST_PREAMBLE = 10
GAVE_UP = f"the last {limits.USELESS_RECORDS:,} records held no run, so the rest was not read."


def read_runs(records: Iterable[Record | Broken], place: LogFile) -> Iterator[Result]:
    file = _File(place)
    yield from file.read(records)
    if not file.has_runs and not file.broken:
        yield Skipped(file.name, "holds no run")


class _File:
    """A record may be a run by itself, or one row (a message, an event, a span) of a run."""

    def __init__(self, place: LogFile, line: int | None = None, depth: int = 0) -> None:
        self.place, self.name = place, str(place.source.path)
        self.line, self.depth = line, depth
        self.has_runs = False
        self.broken: list[int | None] = []
        self.preamble: list[Broken] = []
        """Warnings that a program printed before its session, or else bad records."""
        self.strays: list[int | None] = []
        self.rows: dict[RowReader, dict[int, Json]] = defaultdict(dict)
        self.row_lines: dict[int, int | None] = {}
        self.row_size = 0
        self.row_repairs: set[str] = set()

    def read(self, records: Iterable[Record | Broken]) -> Iterator[Result]:
        useless = 0
        for position, record in enumerate(records):
            before = len(self.broken) + len(self.strays)
            yield from self._take(record, position)
            useless = useless + 1 if len(self.broken) + len(self.strays) > before else 0
            if useless >= limits.USELESS_RECORDS:
                if self.has_runs or self.broken or self.rows:
                    yield Rejected(self.name, record.line, GAVE_UP)
                break
        has_whole_runs = self.has_runs
        if has_whole_runs or not self.rows:
            self.broken += (record.line for record in self.preamble)
            yield from (Rejected(self.name, bad.line, bad.reason) for bad in self.preamble)
        if self.rows:
            yield from self._read_rows(has_whole_runs)
        if has_whole_runs or (self.broken and not self.has_runs and len(self.broken) > 1):
            yield from (Rejected(self.name, line, NOT_A_RUN) for line in self.strays)

    def _take(self, record: Record | Broken, position: int) -> Iterator[Result]:
        if isinstance(record, Broken):
            if record.is_prose and position == len(self.preamble) < LONGEST_PREAMBLE:
                self.preamble.append(record)
                return
            self.broken.append(record.line)
            yield Rejected(self.name, record.line, record.reason)
            return
        value = record.value
        if isinstance(value, dict):
            if reader := next((r for r in RECORD_READERS if r.recognises(value)), None):
                yield from self._run(
                    lambda: reader.read(value, self.place), record.line, record.repairs
                )
                return
            if rows := next((r for r in ROW_READERS if r.recognises(value)), None):
                self._hold(rows, record, position)
                return
            wrapped = (value.get(name) for name in WRAPPERS)
            value = next((found for found in wrapped if isinstance(found, list | dict)), None)
        if value and isinstance(value, list | dict) and self.depth < MAX_WRAPPING:
            items = value if isinstance(value, list) else [value]
            inner = _File(self.place, record.line, self.depth + 1)
            yield from inner.read(Record(record.line, item, 0, record.repairs) for item in items)
            self.has_runs |= inner.has_runs
            if inner.has_runs:
                return
        self.strays.append(record.line)

    def _hold(self, reader: RowReader, record: Record, position: int) -> None:
        self.rows[reader][position] = record.value
        self.row_lines[position] = record.line
        self.row_repairs.update(record.repairs)
        self.row_size += record.size
        if self.row_size > limits.ROWS_CHARACTERS:
            size = limits.in_words(limits.ROWS_CHARACTERS)
            raise Refused(f"its messages, events or spans come to over {size}. Split the file.")

    def _read_rows(self, among_whole_runs: bool) -> Iterator[Result]:
        reader = max(self.rows, key=lambda reader: len(self.rows[reader]))
        rows = self.rows[reader]
        if among_whole_runs:
            rows = {}
        self.strays += (line for position, line in self.row_lines.items() if position not in rows)
        if not rows:
            return
        # OpenHands keeps a session as a folder with a file for each event.
        if len(rows) == 1 and "source" in next(iter(rows.values())) and self._is_event_file():
            events = self.place.absorb_siblings(reader.recognises, *rows.values())
            rows = dict(enumerate(events))
        notes = sorted(self.row_repairs)
        if self.preamble:
            notes.append("The text before the first record was left out.")
        if self.strays:
            notes.append(
                f"Records of an unknown kind were left out, first at line {self.strays[0]}."
            )
        gap = f"Line {self.broken[0]} could not be read." if self.broken else ""

        def read() -> Iterator[Transcript]:
            for run in reader.read(rows, self.place):
                yield replace(run, incomplete=run.incomplete or gap)

        yield from self._run(read, self.line, tuple(notes))

    def _is_event_file(self) -> bool:
        return not self.depth and bool(_EVENT_FILE.fullmatch(self.place.source.name))

    def _run(
        self,
        read: Callable[[], Iterable[Transcript | Refused]],
        line: int | None,
        notes: tuple[str, ...],
    ) -> Iterator[Result]:
        try:
            for run in read():
                self.has_runs = True
                if isinstance(run, Refused):
                    yield Rejected(self.name, line, mend(str(run), {}))
                else:
                    graded = with_grade(run, self.place)
                    parts = tuple(self.place.parts)
                    yield Found(repaired(graded, notes), self.name, line, self.place.source, parts)
        except (Refused, RecursionError) as error:
            self.has_runs = True
            reason = mend(str(error), {}) if isinstance(error, Refused) else TOO_DEEP
            yield Rejected(self.name, line, reason)
