"""Storing what the readers find, in short transactions and bounded memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.db import transaction

from memory.errors import Refused
from memory.files.results import Found, Rejected, Result, Skipped
from memory.files.sources import Source
from memory.progress import Progress, no_progress
from memory.store.models import Project, Run, SourceFile
from memory.store.originals import keep_original
from memory.store.saving import Incoming, Saved, save_runs
from memory.text.storable import storable

# About a fifth of a second of writing, which is how long a reviewer's save may have to wait.
BATCH_TOKENS = 400_000
BATCH_RUNS = 100


class Stored(NamedTuple):
    found: Found
    saved: Saved


def store_runs(
    project: Project, results: Iterable[Result], progress: Progress = no_progress
) -> Iterator[Stored | Rejected | Skipped]:
    """Save each run that was found, and pass everything else on. Doing it twice is harmless."""
    originals = _Originals(project, progress)
    batch: list[tuple[Found, Incoming]] = []
    tokens = 0
    for result in results:
        if not isinstance(result, Found):
            yield result
            continue
        try:
            incoming = Incoming(result.transcript, storable(result.file), result.line)
        except Refused as refusal:
            yield Rejected(result.file, result.line, str(refusal))
            continue
        batch.append((result, incoming))
        tokens += sum(turn.tokens for turn in incoming.turns)
        if tokens >= BATCH_TOKENS or len(batch) >= BATCH_RUNS:
            yield from _save(project, batch, originals)
            batch, tokens = [], 0
    yield from _save(project, batch, originals)


def _save(
    project: Project, batch: list[tuple[Found, Incoming]], originals: "_Originals"
) -> list[Stored]:
    if not batch:
        return []
    saved = save_runs(project, [incoming for _, incoming in batch])
    stored = [Stored(found, one) for (found, _), one in zip(batch, saved, strict=True)]
    originals.link(stored)
    return stored


class _Originals:
    """Keeps each file once, and only when it has brought something new.

    Every run is linked to each kept file that has its text, so that deleting it finds them all.
    """

    def __init__(self, project: Project, progress: Progress) -> None:
        self.project, self.progress = project, progress
        self.source: Source | None = None
        self.kept: SourceFile | None = None
        self.duplicates: list[int] = []
        """The runs that the current file repeats, until it is known whether it is kept."""

    def link(self, stored: list[Stored]) -> None:
        sources: dict[int, list[int]] = defaultdict(list)
        others: set[tuple[int, int]] = set()
        for found, (run, status) in stored:
            if found.source.original is not self.source:
                self.source, self.kept, self.duplicates = found.source.original, None, []
            # A duplicate lacks its file if the import that stored it was cut off just here.
            if status == "duplicate" and run.source_file_id:
                self.duplicates.append(run.pk)
            else:
                self.kept = self.kept or self._keep(self.source)
                others.update((file, run.pk) for file in self._others(found, run))
                sources[self.kept.pk].append(run.pk)
                run.source_file_id = self.kept.pk
            if self.kept:
                others.update((self.kept.pk, run_id) for run_id in self.duplicates)
                self.duplicates = []
        link = SourceFile.also_holds.through
        with transaction.atomic():
            for file, run_ids in sources.items():
                Run.objects.filter(pk__in=run_ids).update(source_file=file)
            links = (link(sourcefile_id=file, run_id=run_id) for file, run_id in others)
            link.objects.bulk_create(links, ignore_conflicts=True)

    def _others(self, found: Found, run: Run) -> Iterator[int]:
        """The file that the run came from before it grew, and those that are parts of it."""
        if run.source_file_id:
            yield run.source_file_id
        for part in found.parts:
            if part.original is not self.source:
                yield self._keep(part.original).pk

    def _keep(self, source: Source) -> SourceFile:
        return keep_original(self.project, source, self.progress)
