"""The Celery worker, with the heartbeat that shows it is alive and recovers other workers' jobs."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from typing import NoReturn

from django.db import DatabaseError, connection
from django.utils import timezone

from studio.jobs import queue
from studio.jobs.broker import TASK, celery_app
from studio.jobs.models import HEARTBEAT, LEASE, Worker
from studio.jobs.running import run_job, worker_name

log = logging.getLogger(__name__)


def work(concurrency: int) -> None:
    """Do jobs until SIGINT or SIGTERM. Those under way go back to the queue, and resume later."""
    app = celery_app()
    app.task(name=TASK)(_deliver)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _stop)
    threading.Thread(target=_beat, daemon=True).start()
    app.WorkController(
        pool_cls="threads",
        concurrency=concurrency,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def _deliver(job_id: int) -> None:
    try:
        run_job(job_id)
    except DatabaseError as error:
        log.warning("Job %s waits until the database is back: %s", job_id, error)
    finally:
        connection.close()


def _beat() -> NoReturn:
    while True:
        try:
            now = timezone.now()
            Worker.objects.update_or_create(name=worker_name(), defaults={"heard_at": now})
            Worker.objects.filter(heard_at__lt=now - LEASE).delete()
            queue.sweep()
        except DatabaseError as error:
            log.warning("The worker cannot reach the database: %s", error)
            connection.close()
        time.sleep(HEARTBEAT.total_seconds())


def _stop(*_: object) -> NoReturn:
    # Celery's own shutdown would wait for jobs that may take hours. Jobs survive being killed.
    with suppress(DatabaseError):
        queue.release(worker_name())
        Worker.objects.filter(name=worker_name()).delete()
    os._exit(0)
