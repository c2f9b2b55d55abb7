"""Reads everything under a path, file by file."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

from memory.errors import Refused
from memory.files import limits
from memory.files.archives import is_archive, members
from memory.files.disk import beside, printable, walk
from memory.files.parquet import PARQUET_MAGIC, parquet_records
from memory.files.records import NotJson, read_records
from memory.files.results import Rejected, Result, Skipped
from memory.files.sources import DAMAGE, Source, check_size, describe
from memory.files.tables import is_table, table_records
from memory.formats import unknown
from memory.formats.dispatch import read_runs
from memory.formats.mappings import Mapping
from memory.formats.readers.log_file import Folder, LogFile
from memory.progress import Progress, no_progress

LOG_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".zip", ".eval", ".parquet", ".tar", ".tgz")


def read_path(
    path: Path | str, progress: Progress = no_progress, *, mappings: Sequence[Mapping] = ()
) -> Iterator[Result]:
    """Every run in a file or folder, and what could not be read. Progress counts bytes.

    Files are named relative to `path`. Only the record being read is held in memory.
    `mappings` describe layouts that no reader knows. The first that fits a record reads it.
    """
    return _read_together([Path(path)], progress, mappings)


def read_paths(
    paths: Sequence[Path], progress: Progress = no_progress, *, mappings: Sequence[Mapping] = ()
) -> Iterator[Result]:
    """The same for several paths. Files of one folder, as from `runs/*`, are read together."""
    groups: dict[tuple[Path, bool], list[Path]] = defaultdict(list)
    for path in paths:
        groups[(path.parent, True) if path.is_file() else (path, False)].append(path)
    for together in groups.values():
        prefix = f"{printable(together[0].name)}/" if together[0].is_dir() and paths[1:] else ""
        for result in _read_together(together, progress, mappings):
            yield replace(result, file=prefix + result.file)


def read_sources(
    sources: list[Source],
    progress: Progress = no_progress,
    *,
    mappings: Sequence[Mapping] = (),
    among: Sequence[Source] = (),
) -> Iterator[Result]:
    """The same for files that are not in one folder on disk, such as those of an upload.

    Files that they lie `among` are read only for their sake, as grades or continuations.
    """
    return _read_given(Folder([*among, *sources], mappings=mappings), sources, progress)


def _read_together(
    paths: list[Path], progress: Progress, mappings: Sequence[Mapping]
) -> Iterator[Result]:
    sources = []
    for item in chain.from_iterable(map(walk, paths)):
        if isinstance(item, Source):
            sources.append(item)
        else:
            yield item
    folder = Folder(sources, beside(paths) if paths[0].is_file() else (), mappings)
    yield from _read_given(folder, sources, progress)


def _read_given(folder: Folder, sources: list[Source], progress: Progress) -> Iterator[Result]:
    total = sum(source.size for source in sources)

    def report(done: int, source: Source) -> None:
        progress(done, total, source.path.name)

    yield from _read_folder(folder, sources, report, depth=0)
    progress(total, total)


Report = Callable[[int, Source], None]


def _read_folder(
    folder: Folder, sources: list[Source], report: Report, depth: int
) -> Iterator[Result]:
    done, grades = 0, folder.grades
    # Graders' files come last, when it is known which of them were used.
    for source in sorted(sources, key=lambda one: (grades.has(one.path), _reading_order(one))):
        report(done, source)
        if whole := folder.absorbed.get(source.path):
            yield Skipped(str(source.path), f"read as part of {whole}")
        else:
            results = _read_file(LogFile(folder, source), _from(done, source, report), depth)
            if grades.has_used(source.path):
                results = (result for result in results if not isinstance(result, Skipped))
            yield from results
        done += source.size


def _from(start: int, source: Source, report: Report) -> Callable[[int], None]:
    return lambda read: report(start + read, source)


def _reading_order(source: Source) -> tuple[object, ...]:
    """Parents come first: a folder's files before its subfolders, `a.json` before `a.cont.json`.

    Harbor names a parent `trajectory.json`, and Claude Code a child `agent-*.jsonl`.
    """
    name = source.path.name
    stem = name.partition(".")[0]
    generation = -1 if stem == "trajectory" else int(stem.startswith("agent-"))
    return source.path.parent.parts, generation, stem, len(name), name


def _read_file(place: LogFile, on_read: Callable[[int], None], depth: int) -> Iterator[Result]:
    source, file = place.source, str(place.source.path)
    is_all_there_is = len(place.folder.sources) == 1 and depth == 0
    # macOS keeps the attributes of `a.json` in `._a.json`.
    is_named_as_log = source.name.lower().endswith(LOG_SUFFIXES) and source.name[:2] != "._"
    must_be_sound = is_all_there_is or is_named_as_log
    try:
        check_size(source.size, source.size)
        with source.open(on_read) as stream:
            head = stream.peek(512)
            if is_archive(head):
                yield from _read_archive(place, head, on_read, depth)
            elif head.startswith(PARQUET_MAGIC):
                yield from read_runs(parquet_records(source, on_read), place)
            elif is_table(source.name, head):
                yield from read_runs(table_records(stream), place)
            else:
                results = read_runs(read_records(stream), place)
                yield from results if must_be_sound else _unless_foreign(results)
    except NotJson as error:
        prose = unknown.IN_PROSE if unknown.SPEAKER_LINE.search(head) else ""
        reason = prose or str(error)
        yield Rejected(file, None, reason) if must_be_sound else Skipped(file, prose or "not JSON")
    except (*DAMAGE, Refused) as error:
        yield Rejected(file, None, describe(error))


def _unless_foreign(results: Iterator[Result]) -> Iterator[Result]:
    """A log or a script may open with a bracket. It is broken JSON only if it is named as JSON."""
    held: list[Result] = []
    for result in results:
        held.append(result)
        if not isinstance(result, Rejected):
            yield from held
            yield from results
            return
    if any(isinstance(result, Rejected) and "JSON" in result.reason for result in held):
        raise NotJson(held[0].reason if isinstance(held[0], Rejected) else "")
    yield from held


def _read_archive(
    place: LogFile, head: bytes, on_read: Callable[[int], None], depth: int
) -> Iterator[Result]:
    if depth >= limits.ARCHIVE_DEPTH:
        raise Refused(f"archives are nested over {limits.ARCHIVE_DEPTH} deep. Unpack them.")
    with ExitStack() as stack:
        inside = members(place.source, head, stack)
        wanted = inside
        # The rest of an Inspect log is its header and indexes, which need no mention.
        if any(member.path == place.source.path / "_journal/start.json" for member in inside):
            wanted = [member for member in inside if member.path.parent.name == "samples"]
        if not wanted:
            yield Skipped(str(place.source.path), "the archive has no file to read")
        share = place.source.size / max(sum(member.size for member in wanted), 1)
        yield from _read_folder(
            Folder(inside, mappings=place.folder.mappings),
            wanted,
            lambda done, _: on_read(int(done * share)),
            depth + 1,
        )
