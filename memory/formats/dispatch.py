"""Hands a file's records to the readers that recognise them."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from memory.errors import Refused
from memory.files import limits
from memory.files.json_values import Json, mapping
from memory.files.records import TOO_DEEP, Broken, Record
from memory.files.results import Found, Rejected, Result, Skipped
from memory.files.side_files import load_json
from memory.formats import unknown
from memory.formats.accounting import accounted, with_gap, with_size_checked
from memory.formats.conversation_text import MOST_PLACES, TextLocation, conversation_in
from memory.formats.messages.dialects.envelopes import is_pair
from memory.formats.readers.labels import with_grade
from memory.formats.readers.log_file import LogFile
from memory.formats.registry import (
    LAST_RESORT,
    RECORD_READERS,
    Reader,
    RecordReader,
    RowReader,
    readers_with,
)
from memory.formats.repairs import mend, repaired
from memory.transcript import Transcript

WRAPPERS = (
    *("data", "runs", "results", "records", "rows", "row", "traces", "trajectories"),
    *("conversations", "examples", "events", "items", "spans", "body", "loglines"),
)
"""Names under which APIs and scripts put what would otherwise be a file of its own."""
_EVENT_FILE = re.compile(r"(\d+|message_\d+|event-\d+-[\w-]+)\.json")
MAX_WRAPPING = 4
MOST_STRAY_TALK = 8 * limits.MEGABYTE
LONGEST_PREAMBLE = 10
GAVE_UP = f"the last {limits.USELESS_RECORDS:,} records held no run, so the rest was not read."


def read_runs(records: Iterable[Record | Broken], place: LogFile) -> Iterator[Result]:
    file = _File(place, readers_with(place.folder.mappings))
    yield from file.read(records)
    if file.has_runs:
        return
    is_alone = len(place.folder.sources) == 1
    unmatched = unknown.unmatched(file.first_fields) if place.folder.mappings else ""
    if file.unread:
        line, found = file.unread
        reason = mend(unknown.seems_there(found) + unmatched, {})
        # Among logs, text that nobody is said to have spoken is mostly a grader's or a setting.
        is_log = found.has_speaker or is_alone
        yield Rejected(file.name, line, reason) if is_log else Skipped(file.name, reason)
    elif not file.broken:
        way_in = f". {unknown.IF_ONE}{unmatched}" if is_alone else ""
        yield Skipped(file.name, mend(unknown.NOTHING_FOUND + way_in, {}))


class _File:
    """A record may be a run by itself, or one row (a message, an event, a span) of a run."""

    def __init__(
        self, place: LogFile, readers: tuple[Reader, ...], line: int | None = None, depth: int = 0
    ) -> None:
        self.readers = readers
        self.preferred = readers[: readers.index(RECORD_READERS[0])]
        """The mappings that are put before any format's reader."""
        self.place, self.name = place, str(place.source.path)
        self.line, self.depth = line, depth
        self.has_runs = False
        self.broken: list[int | None] = []
        self.preamble: list[Broken] = []
        """Warnings that a program printed before its session, or else bad records."""
        self.strays: list[int | None] = []
        self.stray_talk: dict[int, Any] = {}
        """Those that seem to hold conversation, by their position."""
        self.stray_size = 0
        self.unread: tuple[int | None, TextLocation] | None = None
        """The line and the place of the first such text."""
        self.first_fields: list[str] = []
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
            yield from (Rejected(self.name, line, unknown.NOT_A_RUN) for line in self.strays)

    def _take(self, record: Record | Broken, position: int) -> Iterator[Result]:
        if isinstance(record, Broken):
            if record.is_prose and position == len(self.preamble) < LONGEST_PREAMBLE:
                self.preamble.append(record)
                return
            self.broken.append(record.line)
            yield Rejected(self.name, record.line, record.reason)
            return
        value = record.value
        if is_pair(value):
            value = {"role": value[0], "content": value[1]}
            record = Record(record.line, value, record.size, record.repairs)
        if isinstance(value, dict):
            self.first_fields = self.first_fields or list(value)
            try:
                reader = self._reader_of(value)
            except Refused as error:
                self.broken.append(record.line)
                yield Rejected(self.name, record.line, mend(str(error), {}))
                return
            if isinstance(reader, RowReader):
                self._hold(reader, record, position)
                return
            if reader:
                yield from self._read_record(reader, record)
                return
        if results := self._read_inside(record):
            yield from results
        elif isinstance(value, dict) and not self.rows and LAST_RESORT.recognises(value):
            yield from self._read_record(LAST_RESORT, record)
        else:
            self.strays.append(record.line)
            self._note_talk(position, record)

    def _reader_of(self, value: Json) -> Reader | None:
        for known in self.rows:
            if known.goes_on and known.goes_on(value):
                return next((r for r in self.preferred if r.recognises(value)), known)
        return next((reader for reader in self.readers if reader.recognises(value)), None)

    def _read_inside(self, record: Record) -> list[Result]:
        """The runs of a list, or of what a wrapper holds."""
        outside = dict(mapping(record.value))
        name = next((n for n in WRAPPERS if isinstance(outside.get(n), list | dict)), None)
        value = outside.pop(name) if name else None if outside else record.value
        if not (value and isinstance(value, list | dict) and self.depth < MAX_WRAPPING):
            return []
        items = value if isinstance(value, list) else [value]
        inner = _File(self.place, self.readers, record.line, self.depth + 1)
        results = list(inner.read(Record(record.line, item, 0, record.repairs) for item in items))
        if not inner.has_runs:
            self.broken += inner.broken
            return results
        self.has_runs = True
        runs = [result.transcript for result in results if isinstance(result, Found)]
        checked = iter(with_size_checked(accounted(runs, outside), record.size))
        return [
            dataclasses.replace(r, transcript=next(checked)) if isinstance(r, Found) else r
            for r in results
        ]

    def _note_talk(self, position: int, record: Record) -> None:
        """Keep enough of what no reader knows to tell whether the file's run lacks it."""
        has_room = len(self.stray_talk) < MOST_PLACES and self.stray_size < MOST_STRAY_TALK
        if has_room and not self.has_runs and (found := conversation_in(record.value)):
            if not self.unread or found.has_speaker > self.unread[1].has_speaker:
                self.unread = record.line, found
            self.stray_talk[position] = record.value
            self.stray_size += record.size
            self.row_lines[position] = record.line

    def _read_record(self, reader: RecordReader, record: Record) -> Iterator[Result]:
        absorbed = len(self.place.parts)

        def check(runs: list[Transcript], some_refused: bool) -> list[Transcript]:
            continuations = map(load_json, self.place.parts[absorbed:])
            for part in (record.value, *map(mapping, continuations)):
                runs = accounted(runs, part, left_out=reader.left_out, some_refused=some_refused)
            # Cuebook's own format says itself whether a run is incomplete.
            return runs if "cuebook" in record.value else with_size_checked(runs, record.size)

        yield from self._run(
            lambda: reader.read(record.value, self.place), check, record.line, record.repairs
        )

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
        others = {n: row for held in self.rows.values() for n, row in held.items() if n not in rows}
        self.strays += (self.row_lines[position] for position in sorted(others))
        if not rows:
            return
        # OpenHands and Strands keep a session as a folder with a file for each event.
        if len(rows) == 1 and self._is_event_file(*rows.values()):
            events = self.place.absorb_siblings(reader.recognises, *rows.values())
            rows, self.row_lines = dict(enumerate(events)), {}
        if reader.prepare:
            rows = reader.prepare(rows, self.place)
        notes = sorted(self.row_repairs)
        if self.preamble:
            notes.append("The text before the first record was left out.")
        if self.strays:
            notes.append(
                f"Records of an unknown kind were left out, first at line {self.strays[0]}."
            )
        gap = f"Line {self.broken[0]} could not be read." if self.broken else ""

        def check(runs: list[Transcript], some_refused: bool) -> list[Transcript]:
            every = dict(sorted((rows | others | self.stray_talk).items()))
            # In a wrapper, all rows have the line of the record around them.
            lines = {} if self.depth else self.row_lines
            runs = accounted(runs, every, left_out=reader.left_out, lines=lines)
            runs = with_size_checked(runs, self.row_size)
            return [with_gap(run, gap) for run in runs] if gap else runs

        yield from self._run(lambda: reader.read(rows, self.place), check, self.line, tuple(notes))
        for position, row in rows.items() if not self.has_runs else ():
            self._note_talk(position, Record(self.row_lines.get(position), row))

    def _is_event_file(self, row: Json) -> bool:
        is_named = not self.depth and bool(_EVENT_FILE.fullmatch(self.place.source.name))
        return is_named and not row.keys().isdisjoint(("source", "kind", "message_id"))

    def _run(
        self,
        read: Callable[[], Iterable[Transcript | Refused]],
        check: Callable[[list[Transcript], bool], list[Transcript]],
        line: int | None,
        notes: tuple[str, ...],
    ) -> Iterator[Result]:
        results: list[Transcript | Refused] = []
        try:
            results.extend(read())
        except (Refused, RecursionError) as error:
            results.append(error if isinstance(error, Refused) else Refused(TOO_DEEP))
        self.has_runs |= bool(results)
        runs = [result for result in results if isinstance(result, Transcript)]
        try:
            checked = iter(check(runs, len(runs) < len(results)))
            for result in results:
                if isinstance(result, Refused):
                    yield Rejected(self.name, line, mend(str(result), {}))
                    continue
                run = next(checked)
                graded = with_grade(run, self.place)
                parts = tuple(self.place.parts)
                yield Found(repaired(graded, notes), self.name, line, self.place.source, parts)
        except (Refused, RecursionError) as error:
            reason = mend(str(error), {}) if isinstance(error, Refused) else TOO_DEEP
            yield Rejected(self.name, line, reason)
