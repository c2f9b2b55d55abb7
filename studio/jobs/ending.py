"""How an attempt at a job ends, and how a job ends once its parts have."""

from collections import Counter
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from studio.jobs.models import Job


def claimed(job: Job) -> QuerySet[Job]:
    """The job's row, as long as this attempt has neither ended nor been replaced."""
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, attempt=job.attempt)


def held(job: Job) -> QuerySet[Job]:
    """The same, as long as nobody has asked it to stop."""
    return claimed(job).filter(cancelling=False)


@transaction.atomic
def end(job: Job, state: Job.State, result: dict[str, Any] | None = None, error: str = "") -> None:
    """A job that was asked to stop ends as cancelled, whatever the `state`."""
    # The lock makes the last two parts take turns, so that one of them sees that it is the last.
    parent = Job.objects.select_for_update(no_key=True).filter(pk=job.parent_id or 0).first()
    ended = held(job).update(
        state=state, result=result or {}, error=error, finished_at=timezone.now()
    )
    if (ended or mark_cancelled(claimed(job))) and parent and parent.state == Job.State.WAITING:
        _settle(parent)


def mark_cancelled(jobs: QuerySet[Job]) -> int:
    return jobs.update(state=Job.State.CANCELLED, cancelling=False, finished_at=timezone.now())


def _settle(parent: Job) -> None:
    parent.done = parent.parts.exclude(state__in=Job.ACTIVE).count()
    if parent.cancelling:
        if parent.done == parent.total:
            mark_cancelled(Job.objects.filter(pk=parent.pk))
        return
    if parent.done == parent.total:
        parts = list(parent.parts.order_by("pk"))
        stopped = [part for part in parts if part.state != Job.State.DONE]
        totals: Counter[str] = Counter()
        for part in parts:
            totals.update({k: v for k, v in part.result.items() if isinstance(v, int | float)})
        parent.result = parent.result | totals
        parent.state = Job.State.FAILED if stopped else Job.State.DONE
        parent.finished_at = timezone.now()
        if stopped:
            parent.error = stopped[0].error
            if len(parts) > 1:
                parent.error += f" ({len(stopped)} of {len(parts)} parts did not finish.)"
    parent.save()
