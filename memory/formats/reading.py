"""Reads everything under a path, file by file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from memory.errors import Refused
from memory.formats import limits
from memory.formats.disk import beside, walk
from memory.formats.dispatch import read_runs
from memory.formats.parquet import PARQUET_MAGIC, parquet_records
from memory.formats.place import Folder, Place
from memory.formats.records import NotJson, read_records
from memory.formats.results import Rejected, Result, Skipped
from memory.formats.sources import (
    DAMAGE,
    ZIP_MAGIC,
    Source,
    check_size,
    describe,
    members,
)
from memory.progress import Progress, no_progress

LOG_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".zip", ".eval", ".parquet")


def read_path(path: Path | str, progress: Progress = no_progress) -> Iterator[Result]:
    """Every run in a file or folder, and what could not be read. Progress counts bytes.

    Files are named relative to `path`. Only the record being read is held in memory.
    """
    path = Path(path)
    sources = []
    for item in walk(path):
        if isinstance(item, Source):
            sources.append(item)
        else:
            yield item
    yield from read_sources(sources, progress, beside(path) if path.is_file() else ())


def read_sources(
    sources: list[Source], progress: Progress = no_progress, grades: Iterable[Source] = ()
) -> Iterator[Result]:
    """The same for files that are not in one folder on disk, such as those of an upload."""
    total = sum(source.size for source in sources)
    folder = Folder(sources, grades)

    def report(done: int, source: Source) -> None:
        progress(done, total, source.path.name)

    yield from _read_folder(folder, sources, report, depth=0)
    progress(total, total)


Report = Callable[[int, Source], None]


def _read_folder(
    folder: Folder, sources: list[Source], report: Report, depth: int
) -> Iterator[Result]:
    done = 0
    for source in sorted(sources, key=_reading_order):
        report(done, source)
        if whole := folder.absorbed.get(source.path):
            yield Skipped(str(source.path), f"read as part of {whole}")
        else:
            yield from _read_file(Place(folder, source), _from(done, source, report), depth)
        done += source.size


def _from(start: int, source: Source, report: Report) -> Callable[[int], None]:
    return lambda read: report(start + read, source)


def _reading_order(source: Source) -> tuple[object, ...]:
    """Parents come first: a folder's files before its subfolders, `a.json` before `a.cont.json`."""
    name = source.path.name
    return source.path.parent.parts, name.partition(".")[0], len(name), name


def _read_file(place: Place, on_read: Callable[[int], None], depth: int) -> Iterator[Result]:
    source, file = place.source, str(place.source.path)
    is_all_there_is = len(place.folder.sources) == 1 and depth == 0
    must_be_sound = is_all_there_is or source.name.lower().endswith(LOG_SUFFIXES)
    try:
        check_size(source.size, source.size)
        with source.open(on_read) as stream:
            head = stream.peek(512)
            if head.startswith(ZIP_MAGIC):
                yield from _read_archive(place, on_read, depth)
            elif head.startswith(PARQUET_MAGIC):
                yield from read_runs(parquet_records(source, on_read), place)
            elif head[257:262] == b"ustar":
                raise Refused("tar archives are not read. Unpack it, or pack the files as ZIP.")
            else:
                results = read_runs(read_records(stream), place)
                yield from results if must_be_sound else _unless_foreign(results)
    except NotJson as error:
        yield Rejected(file, None, str(error)) if must_be_sound else Skipped(file, "not JSON")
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


def _read_archive(place: Place, on_read: Callable[[int], None], depth: int) -> Iterator[Result]:
    if depth >= limits.ARCHIVE_DEPTH:
        raise Refused(f"archives are nested over {limits.ARCHIVE_DEPTH} deep. Unpack them.")
    with ExitStack() as stack:
        inside = members(place.source, stack)
        wanted = inside
        # The rest of an Inspect log is its header, and indexes that repeat each sample's input.
        if any(member.path.match("_journal/start.json") for member in inside):
            wanted = [member for member in inside if member.path.parent.name == "samples"]
        if not wanted:
            yield Skipped(str(place.source.path), "holds no run")
        share = place.source.size / max(sum(member.size for member in wanted), 1)
        yield from _read_folder(
            Folder(inside), wanted, lambda done, _: on_read(int(done * share)), depth + 1
        )
