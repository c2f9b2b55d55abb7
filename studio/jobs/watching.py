"""Watching the process that does a job, and ending one that will not stop or does not answer."""

import logging
import time

from django import db

from studio.jobs import queue
from studio.jobs.ending import end, held
from studio.jobs.models import Job
from studio.jobs.processes import JobProcess, JobProcesses
from studio.jobs.running import lease_kept
from studio.jobs.stored_files import tidy_after

GRACE_SECONDS = 1.5
"""How long a job that is no longer wanted has to stop by itself."""
MAX_SILENCES = 60
"""Two minutes. They are counted, not timed, so that a machine that was suspended loses no job."""
STUCK = "It stopped answering for two minutes, and was ended. Try again, or choose fewer runs."
log = logging.getLogger(__name__)


def run_in_process(job: Job, processes: JobProcesses) -> None:
    """Have a process do a claimed job. Returns once no work on it is under way."""
    try:
        with lease_kept(job), processes.borrow() as process:
            watch(job, process)
    except (EOFError, OSError):
        queue.expire_job(job)


def watch(job: Job, process: JobProcess) -> None:
    process.give(job)
    silences, unwanted_since = 0, None
    while (is_busy := process.is_busy()) is not False:
        silences = 0 if is_busy else silences + 1
        if silences >= MAX_SILENCES:
            log.error("Job %s (%s) stopped answering, and is killed", job.pk, job.kind)
            return _kill(job, process, Job.State.FAILED, STUCK)
        if unwanted_since is None:
            unwanted_since = None if _is_wanted(job) else time.monotonic()
        elif time.monotonic() - unwanted_since >= GRACE_SECONDS:
            log.info("Job %s (%s) did not stop when asked, and is killed", job.pk, job.kind)
            return _kill(job, process, Job.State.CANCELLED)
    return None


def _kill(job: Job, process: JobProcess, state: Job.State, error: str = "") -> None:
    process.kill()
    end(job, state, error=error)
    tidy_after(job)


def _is_wanted(job: Job) -> bool:
    try:
        return held(job).exists()
    except db.Error:
        return True
    finally:
        db.connection.close()
