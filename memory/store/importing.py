"""Storing what the readers find, in short transactions and bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from django.db import connection, transaction

from memory.files.results import Found, Rejected, Result, Skipped
from memory.files.sources import Source
from memory.progress import Progress, no_progress
from memory.store.matching import Neighbours
from memory.store.models import Project, SourceFile
from memory.store.originals import (
    KeptSource,
    drop_beginnings,
    drop_superseded,
    keep_originals,
    kept_copy,
)
from memory.store.preparing import Prepared, prepare
from memory.store.saving import Saved, save_runs
from memory.text.storable import storable

# About a fifth of a second of writing, which is how long a reviewer's save may have to wait.
CHUNK_TOKENS = 800_000
CHUNK_RUNS = 100
FIRST_CHUNK_RUNS = 4
"""So that the list has something to show at once. Each later chunk may be four times as large."""


class Stored(NamedTuple):
    found: Found
    saved: Saved


def store_runs(
    project: Project, results: Iterable[Result | Prepared], progress: Progress = no_progress
) -> Iterator[Stored | Rejected | Skipped]:
    """Save each run that was found, and pass everything else on. Doing it twice is harmless."""
    originals, files = _Originals(project, progress), _Files(project)
    chunk: list[Prepared] = []
    tokens, most_runs = 0, FIRST_CHUNK_RUNS
    for result in results:
        ready = result if isinstance(result, Prepared) else prepare(result)
        if not isinstance(ready, Prepared):
            yield ready
            continue
        found, incoming = ready
        incoming.neighbours = files.neighbours_in(found.source)
        chunk.append(ready)
        tokens += sum(turn.tokens for turn in incoming.turns)
        if tokens >= CHUNK_TOKENS or len(chunk) >= most_runs:
            yield from _save(project, chunk, originals)
            chunk, tokens, most_runs = [], 0, min(most_runs * 4, CHUNK_RUNS)
    yield from _save(project, chunk, originals)
    originals.finish_file()


def _save(project: Project, chunk: list[Prepared], originals: "_Originals") -> list[Stored]:
    if not chunk:
        return []
    saved = save_runs(project, [incoming for _, incoming in chunk])
    stored = [Stored(found, one) for (found, _), one in zip(chunk, saved, strict=True)]
    originals.keep_ahead([one.found for one in stored if one.saved.status == "imported"])
    for _, of_one_file in groupby(stored, lambda one: id(one.found.source.original)):
        originals.link(list(of_one_file))
    originals.save_links()
    return stored


class _Files:
    """Gives the logs of each file what they share."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.kept_sizes = set(project.source_files.values_list("size", flat=True))
        self.source: Source | None = None
        self.current = Neighbours()

    def neighbours_in(self, source: Source) -> Neighbours:
        if source is not self.source:
            original, copy = source.original, self.current.earlier_copy
            if self.source is None or original is not self.source.original:
                may_be_kept = original.size in self.kept_sizes
                copy = kept_copy(self.project, original) if may_be_kept else None
            member = storable(str(source.path).removeprefix(str(original.path)))
            is_kept = isinstance(original, KeptSource)
            self.source = source
            self.current = Neighbours(set(), self.current.in_import, copy, member, is_kept)
        return self.current


class _Originals:
    """Keeps each file once, and only when it has brought something new.

    Every run is linked to each kept file that has its text, so that deleting it finds them all.
    """

    def __init__(self, project: Project, progress: Progress) -> None:
        self.project, self.progress = project, progress
        self.sources: list[tuple[int, int]] = []
        self.others: set[tuple[int, int]] = set()
        self.ahead: dict[int, SourceFile] = {}
        self._start_file(None)

    def keep_ahead(self, new: list[Found]) -> None:
        """Keep the files of new runs together. For small files, queries cost the most."""
        sources = {id(s.original): s.original for one in new for s in (one.source, *one.parts)}
        if self.kept:
            sources.pop(id(self.source), None)
        kept = keep_originals(self.project, list(sources.values()), self.progress)
        self.ahead = dict(zip(sources, kept, strict=True))

    def _start_file(self, source: Source | None) -> None:
        self.source = source
        self.kept: SourceFile | None = None
        self.duplicates: list[int] = []
        """The runs that the current file repeats, until it is known whether it is kept."""
        self.has_known_runs = False
        self.grown: set[int] = set()
        self.parts: set[int] = set()

    def link(self, stored: list[Stored]) -> None:
        """For runs of one file."""
        source = stored[0].found.source.original
        if source is not self.source:
            self.finish_file()
            self._start_file(source)
        for found, saved in stored:
            run = saved.run
            self.has_known_runs |= saved.status != "imported"
            is_news = saved.status != "duplicate" or saved.was_mended
            # A duplicate lacks its file if the import that stored it was cut off just here.
            if is_news or not run.source_file_id:
                self.kept = self.kept or self._keep(source)
                parts = {self._keep(p.original).pk for p in found.parts if p.original is not source}
                self.parts |= parts
                earlier = {run.source_file_id} if run.source_file_id else set()
                self.others.update((file, run.pk) for file in (parts | earlier) - {self.kept.pk})
                self.sources.append((self.kept.pk, run.pk))
                run.source_file_id = self.kept.pk
                if earlier:
                    self.grown.add(run.pk)
            else:
                self.duplicates.append(run.pk)
                if saved.regrading == "corrected":
                    self.kept = self.kept or self._keep(source)
        if self.kept:
            self.others.update((self.kept.pk, run_id) for run_id in self.duplicates)
            self.duplicates = []

    def save_links(self) -> None:
        link = SourceFile.also_holds.through
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(
                "UPDATE store_run SET source_file_id = %s WHERE id = %s", self.sources
            )
            links = (link(sourcefile_id=file, run_id=run_id) for file, run_id in self.others)
            link.objects.bulk_create(links, ignore_conflicts=True)
        self.sources.clear()
        self.others.clear()

    def finish_file(self) -> None:
        """A growing session keeps one original, and not one for each time that it was imported."""
        if self.kept and self.source and self.has_known_runs:
            self.save_links()
            drop_superseded(self.kept, self.grown, self.parts)
            drop_beginnings(self.kept, self.source)
            self.ahead.clear()  # One of them may just have been dropped.

    def _keep(self, source: Source) -> SourceFile:
        return (
            self.ahead.get(id(source)) or keep_originals(self.project, [source], self.progress)[0]
        )
