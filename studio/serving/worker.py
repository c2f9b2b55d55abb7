"""The Celery worker, with the heartbeat that shows it is alive and recovers other workers' jobs."""

import logging
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from django import db
from django.utils import timezone

from memory.llm.slots import share_slots
from studio.jobs import broker, queue
from studio.jobs.models import HEARTBEAT, LEASE, Worker
from studio.jobs.processes import JobProcesses
from studio.jobs.refreshing import start_refreshes
from studio.jobs.running import claim, worker_name
from studio.jobs.watching import run_in_process
from studio.serving.scratch import use_scratch_folder
from studio.serving.supervisor import STOP_SIGNALS
from studio.system.cores import usable_cores
from studio.system.startup import importing

DEFAULT_CONCURRENCY = max(4, usable_cores())
BEATS_PER_REFRESH = 5
log = logging.getLogger(__name__)
_running: list[int] = []
_stopping = threading.Lock()
"""Taken for good when the worker stops, so that it claims no job after giving its jobs back."""


def work(concurrency: int = DEFAULT_CONCURRENCY) -> None:
    """Do jobs until told to stop. Those under way go back to the queue, and resume later."""
    scratch = use_scratch_folder()
    share_slots(scratch)
    app = broker.celery_app()
    with importing():
        import_module("studio.imports.jobs")  # Once, and not in each process that imports.
    processes = JobProcesses()
    stop = partial(_stop, processes, scratch)

    def on_signal(*_: object) -> NoReturn:
        # Ctrl-C comes twice, from the terminal and from `serve`.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        stop(0)

    def stop_with_fork_server() -> NoReturn:
        processes.wait()
        stop(1, "The worker stops, because the process that starts its jobs has died.")

    for number in STOP_SIGNALS:
        signal.signal(number, on_signal)

    @app.task(name=broker.TASK)
    def deliver(job_id: int) -> None:
        _deliver(job_id, processes)

    controller = app.WorkController(
        pool_cls="threads",
        concurrency=concurrency,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    threading.Thread(target=stop_with_fork_server, daemon=True).start()
    threading.Thread(target=_beat, args=(processes,), daemon=True).start()
    controller.start()


def recover_jobs(pid: int) -> None:
    """A worker on this machine is known to be dead, so its jobs need not wait for their leases."""
    with suppress(db.Error):
        queue.expire(worker_name(pid))


def _deliver(job_id: int, processes: JobProcesses) -> None:
    _running.append(job_id)
    try:
        with _stopping:
            job = claim(job_id)
        if job:
            run_in_process(job, processes)
    except db.Error as error:
        log.warning("Job %s waits until the database is back: %s", job_id, error)
    finally:
        _running.remove(job_id)
        db.connection.close()


def _beat(processes: JobProcesses) -> NoReturn:
    trouble, beat = "", 0
    while True:
        processes.end_idle()
        before, trouble = trouble, _beat_once(refreshes=not beat % BEATS_PER_REFRESH)
        beat += 1
        if trouble and trouble != before:
            log.warning("The worker cannot use %s. It keeps trying.", trouble)
        elif before and not trouble:
            log.warning("The worker has recovered.")
        time.sleep(HEARTBEAT.total_seconds())


def _beat_once(refreshes: bool) -> str:
    """Returns what could not be used, if anything."""
    has_broker, now = broker.is_reachable(), timezone.now()
    try:
        Worker(worker_name(), now, has_broker).save()
        Worker.objects.filter(heard_at__lt=now - LEASE).delete()
        if has_broker:
            queue.sweep(spared=_running.copy())
            if refreshes:
                start_refreshes()
    except db.Error as error:
        db.connection.close()
        cause, *_ = str(error).split("\n")
        return f"the database ({cause})"
    return "" if has_broker else "the broker"


def _stop(processes: JobProcesses, scratch: Path, status: int, reason: str = "") -> NoReturn:
    """Celery's own shutdown would wait for jobs that may take hours. Jobs survive being killed."""
    _stopping.acquire()
    if reason:
        log.error(reason)
    processes.kill()
    with suppress(db.Error):
        queue.release(worker_name())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(status)
