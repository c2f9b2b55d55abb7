"""Celery, which does nothing here but carry a job's id to a worker."""

import logging
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings

if TYPE_CHECKING:
    from celery import Celery

TASK = "cuebook.run_job"
log = logging.getLogger(__name__)


@cache
def celery_app() -> "Celery":
    from celery import Celery
    from kombu import Exchange, Queue

    app = Celery("cuebook", fixups=[])
    app.conf.update(
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_default_queue=settings.BROKER_QUEUE,
        # The nameless exchange needs no bindings, which a broker forgets when it restarts.
        task_queues=[Queue(settings.BROKER_QUEUE, Exchange(""), settings.BROKER_QUEUE)],
        task_default_exchange="",
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_prefetch_multiplier=1,
        **_transport(),
    )
    return app


def enqueue(job_id: int) -> None:
    """Tell a worker about a job. If the broker is down, the next sweep sends it again."""
    try:
        with celery_app().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            celery_app().send_task(TASK, [job_id], connection=connection)
    except Exception as error:  # Each transport has errors of its own, and none may lose the job.
        log.warning("Job %s waits until the broker is back: %s", job_id, error)


def is_reachable() -> bool:
    from kombu.exceptions import OperationalError

    try:
        with celery_app().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except (OperationalError, OSError):
        return False
    return True


def _transport() -> dict[str, Any]:
    if settings.BROKER_URL:
        options = {"socket_connect_timeout": 2, "socket_timeout": 5}
        return {"broker_url": settings.BROKER_URL, "broker_transport_options": options}
    folder = settings.HOME / "broker"
    folder.mkdir(exist_ok=True)
    return {
        "broker_url": "localhost",
        "broker_transport": "studio.jobs.folder_transport:Transport",
        "broker_transport_options": {
            "data_folder_in": str(folder),
            "data_folder_out": str(folder),
            "control_folder": str(folder / "control"),
            "polling_interval": 0.1,
        },
    }
