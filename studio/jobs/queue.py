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
from django.dispatch import Signal
from django.utils import timezone

from memory.errors import Refused
from memory.store.compiled import compiled_once
from memory.store.models import Project
from studio.jobs.broker import enqueue
from studio.jobs.ending import claimed, end, mark_cancelled
from studio.jobs.models import LEASE, Job, Worker

MAX_INTERRUPTIONS = 3
RESEND_AFTER = timedelta(seconds=15)
RESENT_PER_SWEEP = 50
retried = Signal()
"""Sent with the `job` that has been taken up again."""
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
    transaction.on_commit(partial(enqueue, job.pk))
    return job


def with_parts(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(Q(pk=job.pk) | Q(parent=job))


@transaction.atomic
def cancel(job: Job) -> None:
    """Work that is under way stops when it next reports progress, or its worker kills it.

    Until then the job is `cancelling`.
    """
    mark_cancelled(Job.objects.filter(pk=job.pk, state=Job.State.PAUSED))
    # The job's own row first: a part that ends takes its locks in the same order.
    own = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE)
    own.update(cancelling=True)
    active = with_parts(job).filter(state__in=Job.ACTIVE)
    active.update(cancelling=True)
    under_way = Q(state=Job.State.RUNNING, heard_at__gte=timezone.now() - LEASE)
    mark_cancelled(active.exclude(under_way).exclude(state=Job.State.WAITING))
    if not active.filter(state=Job.State.RUNNING).exists():
        mark_cancelled(own)


@transaction.atomic
def retry(job: Job) -> None:
    """Take a job up again. Parts that were done stay done."""
    stopped = with_parts(job).filter(state__in=Job.STOPPED)
    ids = set(stopped.select_for_update().values_list("pk", flat=True))
    if job.pk not in ids:
        raise Refused("Only a job that failed or was cancelled can be tried again.")
    stopped.update(
        state=Job.State.QUEUED, cancelling=False, error="", interruptions=0, finished_at=None
    )
    if parts := ids - {job.pk}:
        Job.objects.filter(pk=job.pk).update(state=Job.State.WAITING)
    retried.send(Job, job=job)
    _enqueue_all(parts or ids)


def reopen(job: Job) -> None:
    """Have a command do another pass of a job without parts, even if it is done."""
    ended = Job.objects.filter(pk=job.pk).exclude(state__in=Job.ACTIVE)
    ended.update(state=Job.State.QUEUED, error="", finished_at=None, heard_at=timezone.now())


def release(worker: str) -> None:
    """Put back the jobs of a worker that was stopped on purpose."""
    running = Job.objects.filter(state=Job.State.RUNNING, worker=worker)
    wanted = running.filter(cancelling=False)
    wanted.update(state=Job.State.QUEUED, heard_at=timezone.now() - RESEND_AFTER)
    for job in running:
        end(job, Job.State.CANCELLED)
    Worker.objects.filter(name=worker).delete()


def expire(worker: str) -> None:
    """End the leases of a worker that has died, so that the next sweep takes its jobs back."""
    _expire(Job.objects.filter(state=Job.State.RUNNING, worker=worker))
    Worker.objects.filter(name=worker).delete()


def expire_job(job: Job) -> None:
    """The same for one job, whose process has died."""
    _expire(claimed(job))


def _expire(jobs: QuerySet[Job]) -> None:
    jobs.update(heard_at=timezone.now() - LEASE)


def sweep(spared: Collection[int] = ()) -> None:
    """Take jobs back from dead processes, and send again those that nobody has picked up.

    The `spared` are known to be running, though a busy database may have held up their leases.
    """
    now = timezone.now()
    lapsed = Job.objects.filter(state=Job.State.RUNNING, heard_at__lt=now - LEASE)
    lapsed = lapsed.exclude(pk__in=spared)
    for job in lapsed:
        log.warning("Job %s (%s) has lost its process on %s", job.pk, job.kind, job.worker)
        if job.interruptions + 1 < MAX_INTERRUPTIONS and not job.cancelling:
            same = lapsed.filter(pk=job.pk, cancelling=False)
            same.update(state=Job.State.QUEUED, interruptions=F("interruptions") + 1)
        else:
            reason = (
                f"Its worker died {MAX_INTERRUPTIONS} times. "
                "Check that the machine has enough memory and disk, then try again."
            )
            end(job, Job.State.FAILED, error=reason)
    queued = Job.objects.filter(state=Job.State.QUEUED).order_by("pk")
    # Only the head of the queue, or a long queue behind busy workers would flood the broker.
    head = queued.values_list("pk", "heard_at")[:RESENT_PER_SWEEP]
    _enqueue_all([pk for pk, heard_at in head if heard_at <= now - RESEND_AFTER])


def _enqueue_all(ids: Iterable[int]) -> None:
    for job_id in sorted(ids):
        Job.objects.filter(pk=job_id).update(heard_at=timezone.now())
        transaction.on_commit(partial(enqueue, job_id))


def active_kinds(project: Project) -> set[str]:
    """Of the project's jobs that have yet to end."""
    return {kind for (kind,) in _active(project.pk)}


@compiled_once
def _active(project: int) -> QuerySet[Job, Any]:
    return Job.objects.filter(project=project, state__in=Job.ACTIVE).values_list("kind")
