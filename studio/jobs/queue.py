"""Putting jobs in the table, and changing their course from outside."""

import logging
from collections.abc import Collection, Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memory.errors import Refused
from memory.store.models import Project
from studio.jobs.broker import ring
from studio.jobs.ending import end
from studio.jobs.models import LEASE, Job, Worker

MAX_INTERRUPTIONS = 3
RING_AGAIN_AFTER = timedelta(seconds=15)
RINGS_PER_SWEEP = 50
log = logging.getLogger(__name__)


def create_job(
    user: User, project: Project, kind: str, title: str, parameters: dict[str, Any], link: str = ""
) -> Job:
    """A job that nobody has been told about. Pass it to `start`, or to a command's `finish`."""
    link = link.removeprefix(settings.PATH_PREFIX)
    return Job.objects.create(
        user=user, project=project, kind=kind, title=title, parameters=parameters, link=link
    )


def start(job: Job) -> Job:
    transaction.on_commit(partial(ring, job.pk))
    return job


def with_parts(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(Q(pk=job.pk) | Q(parent=job))


def cancel(job: Job) -> None:
    """Work that is under way stops the next time it reports progress."""
    active = with_parts(job).filter(state__in=Job.ACTIVE)
    active.update(state=Job.State.CANCELLED, finished_at=timezone.now())


@transaction.atomic
def retry(job: Job) -> None:
    """Take a job up again. Parts that were done stay done."""
    stopped = with_parts(job).filter(state__in=(Job.State.FAILED, Job.State.CANCELLED))
    ids = set(stopped.select_for_update().values_list("pk", flat=True))
    if job.pk not in ids:
        raise Refused("Only a job that failed or was cancelled can be tried again.")
    stopped.update(state=Job.State.QUEUED, error="", interruptions=0, finished_at=None)
    if parts := ids - {job.pk}:
        Job.objects.filter(pk=job.pk).update(state=Job.State.WAITING)
    _ring_all(parts or ids)


def release(worker: str) -> None:
    """Put back the jobs of a worker that was stopped on purpose."""
    held = Job.objects.filter(state=Job.State.RUNNING, worker=worker)
    held.update(state=Job.State.QUEUED, heard_at=timezone.now() - RING_AGAIN_AFTER)
    Worker.objects.filter(name=worker).delete()


def expire(worker: str) -> None:
    """End the leases of a worker that has died, so that the next sweep takes its jobs back."""
    held = Job.objects.filter(state=Job.State.RUNNING, worker=worker)
    held.update(heard_at=timezone.now() - LEASE)
    Worker.objects.filter(name=worker).delete()


def sweep(spared: Collection[int] = ()) -> None:
    """Take jobs back from dead workers, and ring again for those that nobody has picked up.

    The `spared` are known to be in hand, though a busy database may have held up their leases.
    """
    now = timezone.now()
    lapsed = Job.objects.filter(state=Job.State.RUNNING, heard_at__lt=now - LEASE)
    lapsed = lapsed.exclude(pk__in=spared)
    for job in lapsed:
        log.warning("Job %s (%s) has lost its worker, %s", job.pk, job.kind, job.worker)
        if job.interruptions + 1 < MAX_INTERRUPTIONS:
            same = lapsed.filter(pk=job.pk)
            same.update(state=Job.State.QUEUED, interruptions=F("interruptions") + 1)
        else:
            reason = (
                f"Its worker died {MAX_INTERRUPTIONS} times. "
                "Check that the machine has enough memory and disk, then try again."
            )
            end(job, Job.State.FAILED, error=reason)
    queued = Job.objects.filter(state=Job.State.QUEUED).order_by("pk")
    # Only the head of the queue, or a long queue behind busy workers would flood the broker.
    head = queued.values_list("pk", "heard_at")[:RINGS_PER_SWEEP]
    _ring_all([pk for pk, heard_at in head if heard_at <= now - RING_AGAIN_AFTER])


def _ring_all(ids: Iterable[int]) -> None:
    for job_id in sorted(ids):
        Job.objects.filter(pk=job_id).update(heard_at=timezone.now())
        transaction.on_commit(partial(ring, job_id))
