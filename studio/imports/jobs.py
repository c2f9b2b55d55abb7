"""Importing as a job, which ends by replaying what it brought."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from django.core.files.storage import default_storage

from annotation.labels.transfer import drop_outdated_replays, store_carried, untrusted
from annotation.suggestions.refresh import refresh_for_filters
from memory.files.results import Found, Result
from memory.files.sources import Source
from memory.formats import read_paths, read_sources
from memory.progress import Progress
from memory.store.access import has_role
from memory.store.batches import BatchSorter
from memory.store.id_lists import as_subquery
from memory.store.importing import Stored, store_runs
from memory.store.models import Project, Replay, Role, Run
from memory.store.replays import UNKNOWN_POLICY, keep_project_settings
from studio.imports.enqueue import UNNAMED
from studio.imports.live import rebuild_trace
from studio.imports.report import ImportCounts
from studio.jobs.models import Job
from studio.jobs.running import Parts
from studio.replays.jobs import replay_parts


def import_runs(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    tally, grown = ImportCounts(), set()
    reading = _Held(progress)
    results = _read(job, reading)
    if not has_role(job.user, job.project, Role.OWNER):
        results = map(_untrusted, results)
    batches = _batch_sorter(job)
    try:
        for result in store_runs(job.project, results, reading.note_only):
            if not isinstance(result, Stored):
                tally.add_other(result)
                continue
            found, saved = result
            batches.add(found, saved.run)
            if saved.status == "extended" or saved.was_mended:
                drop_outdated_replays(saved.run)
                grown.add(saved.run.pk)
            carries = found.transcript.replays or found.transcript.labels
            # Labels name turns by number, which only the same reading is sure to share.
            fits = carries and not saved.reads_differently
            tally.add_run(
                found, saved, store_carried(saved.run, found.transcript) if fits else None
            )
    finally:
        # Also after a failure or a cancellation, since the runs stored until then are kept.
        if tally.runs and Project.objects.filter(pk=job.project_id).exists():
            tally.batches = [batch.name for batch in batches.save()]
    reading.note_only(0)
    waiting = []
    if job.parameters["replay"]:
        # Not only the new runs: an attempt that was cut off has left some without a replay.
        up_to_date = _replayed(job.project) - grown
        waiting = [run_id for run_id in tally.runs if run_id not in up_to_date]
    # A replay refreshes its own runs.
    others = Run.objects.filter(pk__in=as_subquery(tally.runs.keys() - waiting))
    refresh_for_filters(others, progress)
    if not waiting:
        return tally.result()
    progress(0, None, "Replaying")
    return replay_parts(waiting, keep_project_settings(job.project), tally.result())


class _Held:
    """Progress that stands still, but can be cancelled, while a file's copy is being made."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.reached: tuple[int, int | None] = (0, None)

    def __call__(self, done: int, total: int | None = None, note: str = "") -> None:
        self.reached = done, total
        self.progress(done, total, note)

    def note_only(self, done: int, total: int | None = None, note: str = "") -> None:
        self.progress(*self.reached, note)


def _paths(job: Job) -> list[Path]:
    uris = job.parameters.get("paths", ())
    return [Path(os.fsdecode(unquote_to_bytes(urlsplit(uri).path))) for uri in uris]


def _batch_sorter(job: Job) -> BatchSorter:
    paths = [Path(os.path.normpath(path)) for path in _paths(job)]
    uploads = (upload["name"].partition("/")[0] for upload in job.parameters.get("uploads", ()))
    given = [path.name for path in paths] or list(dict.fromkeys(uploads))
    given = ["API"] if given == [UNNAMED] else given
    folder = Path(os.path.commonpath(paths)).name if paths else f"upload {job.pk}"
    return BatchSorter(job.project, job.parameters.get("batch", ""), given, folder)


def _untrusted(result: Result) -> Result:
    if isinstance(result, Found):
        return replace(result, transcript=untrusted(result.transcript))
    return result


def _read(job: Job, progress: Progress) -> Iterator[Result]:
    yield from read_paths(_paths(job), progress)
    if uploads := job.parameters.get("uploads"):
        yield from read_sources([_uploaded(**upload) for upload in uploads], progress)


def _uploaded(name: str, stored_as: str) -> Source:
    size = default_storage.size(stored_as)
    return Source(PurePosixPath(name), size, partial(default_storage.open, stored_as))


def _replayed(project: Project) -> set[int]:
    replays = Replay.objects.filter(run__project=project, complete=True)
    return set(replays.exclude(policy=UNKNOWN_POLICY).values_list("run", flat=True))


def finish_trace(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    """Bring a live trace's run up to date, and replay it if the trace has ended."""
    trace = job.project.traces.get(pk=job.parameters["trace"])
    run = rebuild_trace(trace)
    if run is None or not trace.has_ended:
        return {}
    return replay_parts([run.pk], keep_project_settings(job.project), {"runs": [run.pk]})
