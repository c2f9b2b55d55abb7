"""Doing a job: claim it, keep its lease, report its progress, and end it once."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from django import db
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone
from django.utils.module_loading import import_string

from memory.errors import Refused
from memory.progress import Cancelled, Progress, no_progress
from memory.store.id_lists import as_subquery
from memory.store.models import Run
from memory.text.storable import storable
from studio.jobs import queue, stored_files
from studio.jobs.ending import claimed, end, held
from studio.jobs.models import HEARTBEAT, Job
from studio.system.outages import outage_reason

REPORT_SECONDS = 0.4
WAIT_SECONDS = 0.1
PART_TOKENS = 500_000
log = logging.getLogger(__name__)


class Parts(NamedTuple):
    """What a job's function returns to spread its work over workers, a part to each.

    The job ends when its parts have, and its result gains the sums of the numbers in theirs.
    """

    kind: str
    parameters: Sequence[dict[str, Any]]
    result: dict[str, Any] = {}


def in_parts(run_ids: Sequence[int], most_runs: int) -> list[list[int]]:
    """Long runs go fewer to a part, so that no core is left to finish alone."""
    tokens = dict(Run.objects.filter(pk__in=as_subquery(run_ids)).values_list("pk", "tokens"))
    parts: list[list[int]] = []
    size = 0
    for run_id in run_ids:
        if not parts or len(parts[-1]) == most_runs or size >= PART_TOKENS:
            parts.append([])
            size = 0
        parts[-1].append(run_id)
        size += tokens.get(run_id, 0)
    return parts


JobFunction = Callable[[Job, Progress], dict[str, Any] | Parts]
"""It may be run again after an interruption, so what it stores must be safe to store twice."""


def worker_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def run_job(job_id: int, watcher: Progress = no_progress, *, enqueue_parts: bool = True) -> None:
    """Do the job, unless somebody else has it or has done it."""
    if job := claim(job_id):
        with lease_kept(job):
            perform(job, watcher, enqueue_parts=enqueue_parts)


def perform(job: Job, watcher: Progress = no_progress, *, enqueue_parts: bool = True) -> None:
    """Do a job that has been claimed, and store how it ended."""
    # An import can have thousands of parts.
    level, started = logging.DEBUG if job.parent_id else logging.INFO, time.monotonic()
    name = f"Job {job.pk} ({job.kind}, {job.project.slug})"
    log.log(level, "%s started, attempt %s", name, job.attempt)
    try:
        outcome = function_of(job)(job, _reporter(job, watcher))
        if isinstance(outcome, Parts):
            _hand_over(job, outcome, enqueue_parts)
        else:
            end(job, Job.State.PAUSED if outcome.get("pending") else Job.State.DONE, outcome)
        log.log(level, "%s did its work in %.1f s", name, time.monotonic() - started)
    except Cancelled:
        log.log(level, "%s was cancelled, or taken over by another worker", name)
        end(job, Job.State.CANCELLED)
    except Exception as error:
        _fail(job, name, error)
    if connection.is_usable():
        stored_files.tidy_after(job)


def _fail(job: Job, name: str, error: Exception) -> None:
    if isinstance(error, db.Error) and not connection.is_usable():
        log.warning("%s lost the database, and will be taken up again: %s", name, error)
        return
    if isinstance(error, Refused):
        reason = str(error)
        log.info("%s was refused: %s", name, reason)
    elif reason := outage_reason(error) or "":
        log.error("%s failed: %s", name, error)
    elif held(job).exists():
        log.error("%s failed", name, exc_info=error)
        reason = f"{type(error).__name__}: {error}. The worker's log has the details."
    end(job, Job.State.FAILED, error=storable(reason))


def run_here(job: Job, watcher: Progress = no_progress) -> Job:
    """Do a job and its parts in this process, for a command. Returns the job as it ended."""
    try:
        run_job(job.pk, watcher, enqueue_parts=False)
        while (job := Job.objects.get(pk=job.pk)).is_active:
            queued = queue.with_parts(job).filter(state=Job.State.QUEUED).order_by("pk").first()
            if job.state == Job.State.WAITING:
                watcher(job.done, job.total, job.note)
            if queued:
                run_job(queued.pk, enqueue_parts=False)
            else:
                # Other processes have the rest. Should one die, the sweep gives them back.
                time.sleep(WAIT_SECONDS)
                queue.sweep()
    except KeyboardInterrupt:
        queue.cancel(job)
        queue.release(worker_name())
        raise
    return job


def claim(job_id: int) -> Job | None:
    with transaction.atomic():
        is_ours = Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(
            state=Job.State.RUNNING,
            attempt=F("attempt") + 1,
            worker=worker_name(),
            heard_at=timezone.now(),
        )
        return Job.objects.select_related("project", "user").get(pk=job_id) if is_ours else None


def function_of(job: Job) -> JobFunction:
    package, _, name = job.kind.rpartition(".")
    return import_string(f"studio.{package}.jobs.{name}")


def _reporter(job: Job, watcher: Progress) -> Progress:
    reported_at = 0.0

    def report(done: int, total: int | None = None, note: str = "") -> None:
        nonlocal reported_at
        watcher(done, total, note)
        if time.monotonic() - reported_at >= REPORT_SECONDS:
            reported_at = time.monotonic()
            if not held(job).update(done=done, total=total, note=storable(note)):
                raise Cancelled

    return report


@contextmanager
def lease_kept(job: Job) -> Iterator[None]:
    """Renew the lease from a thread, since one model call can outlast it."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(HEARTBEAT.total_seconds()):
            with suppress(db.Error):
                claimed(job).update(heard_at=timezone.now())
            connection.close()

    # Inside a transaction nobody else can see the claim, and the thread would only block on it.
    if not connection.in_atomic_block:
        threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


@transaction.atomic
def _hand_over(job: Job, parts: Parts, enqueue_parts: bool) -> None:
    total = len(parts.parameters)
    if not total:
        end(job, Job.State.DONE, parts.result)
    elif held(job).update(state=Job.State.WAITING, done=0, total=total, result=parts.result):
        shared = {"project": job.project, "user": job.user, "title": job.title, "parent": job}
        created = Job.objects.bulk_create(
            Job(kind=parts.kind, parameters=parameters, **shared) for parameters in parts.parameters
        )
        for part in created if enqueue_parts else ():
            queue.start(part)
    else:
        end(job, Job.State.CANCELLED)
