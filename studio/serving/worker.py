"""The Celery worker, with the heartbeat that shows it is alive and recovers other workers' jobs."""

import logging
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from django import db
from django.utils import timezone

from studio.jobs import broker, queue
from studio.jobs.models import HEARTBEAT, LEASE, Worker
from studio.jobs.running import run_job, worker_name
from studio.serving.scratch import use_scratch_folder
from studio.serving.supervisor import STOP_SIGNALS

DEFAULT_CONCURRENCY = 4
log = logging.getLogger(__name__)
_in_hand: list[int] = []


def work(concurrency: int = DEFAULT_CONCURRENCY) -> None:
    """Do jobs until told to stop. Those under way go back to the queue, and resume later."""
    stop = partial(_stop, use_scratch_folder())
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    app = broker.celery_app()
    app.task(name=broker.TASK)(_deliver)
    controller = app.WorkController(
        pool_cls="threads",
        concurrency=concurrency,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    threading.Thread(target=_beat, daemon=True).start()
    controller.start()


def mourn(pid: int) -> None:
    """A worker on this machine is known to be dead, so its jobs need not wait for their leases."""
    with suppress(db.Error):
        queue.expire(worker_name(pid))


def _deliver(job_id: int) -> None:
    _in_hand.append(job_id)
    try:
        run_job(job_id)
    except db.Error as error:
        log.warning("Job %s waits until the database is back: %s", job_id, error)
    finally:
        _in_hand.remove(job_id)
        db.connection.close()


def _beat() -> NoReturn:
    trouble = ""
    while True:
        before, trouble = trouble, _beat_once()
        if trouble and trouble != before:
            log.warning("The worker cannot use %s. It keeps trying.", trouble)
        elif before and not trouble:
            log.warning("The worker has recovered.")
        time.sleep(HEARTBEAT.total_seconds())


def _beat_once() -> str:
    """Returns what could not be used, if anything."""
    has_broker, now = broker.is_reachable(), timezone.now()
    try:
        Worker(worker_name(), now, has_broker).save()
        Worker.objects.filter(heard_at__lt=now - LEASE).delete()
        if has_broker:
            queue.sweep(spared=_in_hand.copy())
    except db.Error as error:
        db.connection.close()
        cause, *_ = str(error).split("\n")
        return f"the database ({cause})"
    return "" if has_broker else "the broker"


def _stop(scratch: Path, *_: object) -> NoReturn:
    # Ctrl-C comes twice, from the terminal and from `serve`.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    # Celery's own shutdown would wait for jobs that may take hours. Jobs survive being killed.
    with suppress(db.Error):
        queue.release(worker_name())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)
