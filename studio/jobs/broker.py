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

    app = Celery("cuebook", fixups=[])
    app.conf.update(
        broker_url=settings.BROKER_URL or "filesystem://localhost",
        broker_transport_options=_transport_options(),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_default_queue="cuebook",
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_prefetch_multiplier=1,
    )
    return app


def ring(job_id: int) -> None:
    """Tell a worker about a job. If the broker is down, a worker's next sweep rings again."""
    from kombu.exceptions import OperationalError

    try:
        with celery_app().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            celery_app().send_task(TASK, [job_id], connection=connection)
    except (OperationalError, OSError) as error:
        log.warning("Job %s waits until the broker is back: %s", job_id, error)


def _transport_options() -> dict[str, Any]:
    if settings.BROKER_URL:
        return {"socket_connect_timeout": 2, "socket_timeout": 5}
    folder = settings.HOME / "broker"
    (folder / "messages").mkdir(parents=True, exist_ok=True)
    return {
        "data_folder_in": str(folder / "messages"),
        "data_folder_out": str(folder / "messages"),
        "control_folder": str(folder / "control"),
        "polling_interval": 0.1,
    }
