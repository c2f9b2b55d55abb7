"""Using every core for a command's job, with the same processes that a worker has."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django import db

from studio.jobs.beside import use_fork_server
from studio.jobs.models import Job
from studio.jobs.processes import JobProcesses
from studio.jobs.running import claim, function_of
from studio.jobs.watching import run_in_process
from studio.system.cores import usable_cores

COMPUTING = ("replays.replay_runs", "grades.refresh_runs")
"""The parts that only compute. Those that call a model share its limits within one process."""
POLL_SECONDS = 0.1


@contextmanager
def on_every_core(job: Job) -> Iterator[None]:
    """Meanwhile other cores take the job's parts, as this process does in `run_here`."""
    # A fork would inherit other threads' locks, and could not see into a transaction.
    if usable_cores() == 1 or threading.active_count() > 1 or db.connection.in_atomic_block:
        yield
        return
    function_of(job)  # Imported once, and not by each process.
    gc.freeze()
    processes, finished = JobProcesses(niceness=0), threading.Event()
    threads = [
        threading.Thread(target=_take_parts, args=(job, processes, finished), daemon=True)
        for _ in range(usable_cores() - 1)
    ]
    for thread in threads:
        thread.start()
    use_fork_server(processes.for_jobs)
    try:
        yield
    finally:
        use_fork_server(None)
        finished.set()
        processes.kill()
        processes.wait()
        for thread in threads:
            thread.join()
        processes.close()


def _take_parts(job: Job, processes: JobProcesses, finished: threading.Event) -> None:
    queued = job.parts.filter(state=Job.State.QUEUED, kind__in=COMPUTING).order_by("pk")
    # Without the database, the command's own process is the one to report it.
    with suppress(db.Error):
        while not finished.is_set():
            if (part_id := queued.values_list("pk", flat=True).first()) is None:
                finished.wait(POLL_SECONDS)
            elif part := claim(part_id):
                run_in_process(part, processes)
    db.connection.close()
