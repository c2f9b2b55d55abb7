"""Importing as a job, which ends by replaying what it brought."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from django.core.files.storage import default_storage

from annotation.labels.transfer import store_carried
from memory.files.results import Result
from memory.files.sources import Source
from memory.formats import read_paths, read_sources
from memory.progress import Progress
from memory.store.access import has_role
from memory.store.importing import Stored, store_runs
from memory.store.models import Project, Replay, Role
from memory.store.replays import UNKNOWN_POLICY, project_settings
from studio.imports.live import rebuild_trace
from studio.imports.report import ImportCounts
from studio.jobs.models import Job
from studio.jobs.running import Parts
from studio.replays.jobs import replay_parts


def import_runs(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    tally, grown = ImportCounts(), set()
    trusted = has_role(job.user, job.project, Role.OWNER)
    reading = _Held(progress)
    for result in store_runs(job.project, _read(job, reading), reading.note_only):
        if not isinstance(result, Stored):
            tally.add_other(result)
            continue
        transcript, run = result.found.transcript, result.saved.run
        carries = transcript.replays or transcript.labels
        problems = store_carried(run, transcript, trusted=trusted) if carries else []
        tally.add_run(result.found, result.saved, problems)
        if result.saved.status == "extended":
            grown.add(run.pk)
    reading.note_only(0)
    if not job.parameters["replay"]:
        return tally.result()
    # Not only the new runs: an attempt that was cut off has left some without a replay.
    up_to_date = _replayed(job.project) - grown
    waiting = [run_id for run_id in tally.runs if run_id not in up_to_date]
    if not waiting:
        return tally.result()
    progress(0, None, "Replaying")
    return replay_parts(waiting, project_settings(job.project), tally.result())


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


def _read(job: Job, progress: Progress) -> Iterator[Result]:
    uris = job.parameters.get("paths", ())
    paths = [Path(os.fsdecode(unquote_to_bytes(urlsplit(uri).path))) for uri in uris]
    yield from read_paths(paths, progress)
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
    return replay_parts([run.pk], project_settings(job.project), {"runs": [run.pk]})
