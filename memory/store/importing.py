"""Storing what the readers find, in short transactions and bounded memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memory.errors import Refused
from memory.formats.results import Found, Rejected, Result, Skipped
from memory.formats.sources import Source
from memory.progress import Progress, no_progress
from memory.store.models import Project, Run, SourceFile
from memory.store.originals import keep_original
from memory.store.saving import Incoming, Saved, save_runs
from memory.text import storable

# About a tenth of a second of writing, which is how long a reviewer's save may have to wait.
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
        if isinstance(result, Skipped) and result.part_of_run:
            originals.of(result.part_of_run)
        if not isinstance(result, Found):
            yield result
            continue
        try:
            incoming = Incoming(result.transcript, None, storable(result.file), result.line)
        except Refused as refusal:
            yield Rejected(result.file, result.line, str(refusal))
            continue
        batch.append((result, incoming))
        tokens += sum(turn.tokens for turn in incoming.turns)
        if tokens >= BATCH_TOKENS or len(batch) >= BATCH_RUNS:
            yield from _save(project, batch, originals)
            batch, tokens = [], 0
    yield from _save(project, batch, originals)


class _Originals:
    """Keeps each file once, and only when it has brought something new."""

    def __init__(self, project: Project, progress: Progress) -> None:
        self.project, self.progress = project, progress
        self.latest: tuple[Source, SourceFile] | None = None

    def of(self, source: Source) -> SourceFile:
        if self.latest is None or self.latest[0] is not source.original:
            kept = keep_original(self.project, source.original, self.progress)
            self.latest = source.original, kept
        return self.latest[1]


def _save(
    project: Project, batch: list[tuple[Found, Incoming]], originals: _Originals
) -> list[Stored]:
    if not batch:
        return []
    saved = save_runs(project, [incoming for _, incoming in batch])
    stored = [Stored(found, one) for (found, _), one in zip(batch, saved, strict=True)]
    runs_by_original: dict[SourceFile, list[int]] = {}
    for found, (run, status) in stored:
        # A duplicate lacks its file if the import that stored it was cut off just here.
        if status != "duplicate" or run.source_file_id is None:
            runs_by_original.setdefault(originals.of(found.source), []).append(run.pk)
    for original, run_ids in runs_by_original.items():
        Run.objects.filter(pk__in=run_ids).update(source_file=original)
    return stored
