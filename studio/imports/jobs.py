"""Importing as a job, which ends by replaying what it brought."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from annotation.labels.transfer import drop_outdated_replays, store_carried, untrusted
from annotation.suggestions.refresh import missed_by_filters, refresh_for_filters
from memory.files.results import Found, Rejected, Result, Skipped
from memory.formats.unknown import NOTHING_FOUND
from memory.progress import Progress
from memory.settings import MemorySettings, suited
from memory.store.access import has_role
from memory.store.batches import name_after
from memory.store.id_lists import as_subquery
from memory.store.importing import Stored, store_runs
from memory.store.models import Batch, Project, Replay, Role, Run
from memory.store.preparing import Parcel, Prepared, as_parcels, from_parcels
from memory.store.replays import UNKNOWN_POLICY, keep_project_settings
from memory.store.rewriting import retire_run
from memory.store.saving import Saved
from studio.grades.jobs import RUNS_PER_REFRESH, refresh_parts
from studio.imports import rereading
from studio.imports.arriving import OPENED
from studio.imports.given import batch_sorter, given_by_name, read_given
from studio.imports.live import rebuild_trace
from studio.imports.report import ImportCounts
from studio.imports.unmapped import keep_unmapped, may_need_mapping
from studio.jobs.beside import can_run_beside, is_ahead, run_beside
from studio.jobs.models import Job
from studio.jobs.running import Parts
from studio.replays.jobs import replay_parts


def import_runs(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    reading, work = _Held(progress), _Import(job)
    work.store(reading)
    reading.note_only(0)
    tally, waiting = work.tally, []
    if job.parameters["replay"] and tally.runs:
        # Not only the new runs: an attempt that was cut off has left some without a replay.
        up_to_date = _replayed(list(tally.runs), keep_project_settings(job.project)) - work.changed
        waiting = [run_id for run_id in tally.runs if run_id not in up_to_date]
    # A replay refreshes its own runs.
    others = Run.objects.filter(pk__in=as_subquery(tally.runs.keys() - waiting))
    if not job.parameters["replay"] and others.count() > RUNS_PER_REFRESH:
        progress(0, None, "Looking for findings")
        return refresh_parts(missed_by_filters(others), tally.result())
    refresh_for_filters(others, progress)
    if not waiting:
        return tally.result()
    progress(0, None, "Replaying")
    return replay_parts(waiting, keep_project_settings(job.project), tally.result())


class _Import:
    """The part of the job that reads and stores."""

    def __init__(self, job: Job) -> None:
        self.job, self.tally, self.batches = job, ImportCounts(), batch_sorter(job)
        self.is_of_originals = "originals" in job.parameters
        self.is_rereading = self.is_of_originals and has_role(job.user, job.project, Role.OWNER)
        self.changed: set[int] = set()
        self.rejected: dict[str, Rejected] = {}
        self.unmapped: dict[str, None] = {}
        self.without_talk: dict[str, None] = {}
        self.runs_in: dict[PurePosixPath, list[int]] = defaultdict(list)

    def store(self, progress: "_Held") -> None:
        job, tally = self.job, self.tally
        results: Iterator[Result | Prepared]
        # Storing may delete the original that is to be read next.
        if can_run_beside() and not self.is_of_originals:
            results = from_parcels(run_beside(_read_as_parcels, job, progress))
        else:
            results = _read(job, progress)
        try:
            for result in store_runs(job.project, results, progress.note_only):
                if isinstance(result, Stored):
                    self._add_run(*result)
                else:
                    self._add_other(result)
        finally:
            # Also after a failure or a cancellation, since the runs stored until then are kept.
            if tally.runs and Project.objects.filter(pk=job.project_id).exists():
                tally.batches = [batch.name for batch in self.batches.save()]
        if self.is_rereading:
            read = job.parameters["originals"], list(tally.runs), list(self.rejected.values())
            for run in rereading.left_behind(job.project, *read):
                retire_run(run)
                tally.add_rereading(run.source_name, None, run, rereading.NO_LONGER_A_RUN)
        if not tally.runs:  # Then even a file in which nothing looked like talk may be a log.
            self.unmapped |= self.without_talk
        # A file that is being watched would be copied at each change.
        if self.unmapped and not job.parameters.get("watched"):
            given, note = given_by_name(job), progress.note_only
            tally.unmapped = keep_unmapped(job.project, self.unmapped, given, self.runs_in, note)

    def _add_run(self, found: Found, saved: Saved) -> None:
        is_new = saved.status != "duplicate"
        if saved.status == "extended" or saved.was_mended:
            drop_outdated_replays(saved.run)
            self.changed.add(saved.run.pk)
        if rereading.differs(found, saved, closely=self.is_rereading):
            run, was_taken, note = rereading.take_reading(
                saved.run, found, may_move_work=self.is_rereading
            )
            self.tally.add_rereading(found.file, found.line, run, note, was_taken=was_taken)
            saved = saved._replace(run=run, reads_differently=not was_taken, was_mended=was_taken)
            is_new |= was_taken
        if not self.is_of_originals:
            self.batches.add(found, saved.run)
        elif saved.status == "imported":
            self._join_its_file(found, saved.run)
        self.runs_in[found.source.original.path].append(saved.run.pk)
        carries = found.transcript.replays or found.transcript.labels
        # Labels name turns by number, which only the same reading is sure to share.
        fits = carries and not saved.reads_differently and (is_new or not self.is_of_originals)
        labels = store_carried(saved.run, found.transcript) if fits else None
        self.tally.add_run(found, saved, labels)

    def _join_its_file(self, found: Found, run: Run) -> None:
        """A run that a kept file gives only now joins the batches of that file's other runs."""
        theirs = Batch.objects.filter(runs__source_file=run.source_file_id or 0).distinct()
        names = theirs.values_list("name", flat=True) or [self.job.parameters["batch"]]
        self.batches.add_to(
            run, [name or name_after(found.file.partition("/")[0]) for name in names]
        )

    def _add_other(self, result: Rejected | Skipped) -> None:
        self.tally.add_other(result)
        if isinstance(result, Rejected):
            self.rejected[result.file] = result
        if may_need_mapping(result):
            self.unmapped[result.file] = None
        elif result.reason == NOTHING_FOUND:
            self.without_talk[result.file] = None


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
    results = read_given(job, progress)
    # Nothing tells who sent a kept file.
    if "originals" in job.parameters or not has_role(job.user, job.project, Role.OWNER):
        return map(_untrusted, results)
    return results


def _read_as_parcels(job: Job, progress: Progress) -> Iterator[Parcel]:
    return as_parcels(_read(job, progress), is_ahead)


def _untrusted(result: Result) -> Result:
    if isinstance(result, Found):
        return replace(result, transcript=untrusted(result.transcript))
    return result


def _replayed(run_ids: list[int], settings: MemorySettings) -> set[int]:
    replays = Replay.objects.filter(run__in=as_subquery(run_ids), complete=True)
    replays = replays.exclude(policy=UNKNOWN_POLICY)
    early = replays.filter(key=OPENED).select_related("run")
    unsuited = [one.pk for one in early if one.settings != suited(settings, one.run.tokens)]
    return set(replays.exclude(pk__in=unsuited).values_list("run", flat=True))


def finish_trace(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    """Bring a live trace's run up to date, and replay it if the trace has ended."""
    trace = job.project.traces.get(pk=job.parameters["trace"])
    run = rebuild_trace(trace)
    if run is None or not trace.has_ended:
        return {}
    return replay_parts([run.pk], keep_project_settings(job.project), {"runs": [run.pk]})
