"""What every job that calls a model is made of, whether by a server or by request files."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count

from memory.errors import Refused
from memory.llm.client import ChatClient
from memory.llm.faults import ModelError, Pending
from memory.progress import Progress
from memory.store.models import Project
from studio.jobs.models import Job
from studio.jobs.queue import create_job
from studio.jobs.running import JobFunction, Parts
from studio.jobs.threads import work_through
from studio.llm.models import Allowance
from studio.llm.outbox import waiting_requests, withdraw_requests
from studio.llm.spending import set_cap

Item = TypeVar("Item")


@transaction.atomic
def create_model_job(
    user: User,
    project: Project,
    kind: str,
    title: str,
    parameters: dict[str, Any],
    link: str,
    cap: int | None = None,
) -> Job:
    job = create_job(user, project, kind, title, parameters, link)
    set_cap(job, cap)
    return job


def calls_models(function: JobFunction) -> JobFunction:
    """Adds `pending` to a job's result. While that is not 0, the job pauses for its replies."""

    @wraps(function)
    def one_pass(job: Job, progress: Progress) -> dict[str, Any] | Parts:
        # A job that was queued before it had a cap still needs its count.
        Allowance.objects.get_or_create(job_id=job.parent_id or job.pk)
        withdraw_requests(job)
        try:
            outcome = function(job, progress)
        except Pending:
            outcome = {}
        if isinstance(outcome, Parts):
            return outcome._replace(result=outcome.result | {"pending": 0})
        return outcome | _still_needed(job)

    return one_pass


def _still_needed(job: Job) -> dict[str, Any]:
    waiting = waiting_requests(job)
    needed: dict[str, Any] = {"pending": waiting.count()}
    again = waiting.exclude(problem="")
    if worst := again.values("problem").annotate(times=Count("pk")).order_by("-times").first():
        needed |= {"asked_again": again.count(), "asked_again_because": worst["problem"]}
    return needed


class Attempts(NamedTuple):
    done: int
    failed: int
    waiting: int
    """Their calls are in the request file."""
    reason: str
    """Why most of the failed ones did."""


def attempt_each(
    items: Sequence[Item],
    work: Callable[[Item], object],
    client: ChatClient,
    progress: Progress,
    verb: str,
    already: int = 0,
) -> Attempts:
    """Keeps the client's server busy. A `ModelError` fails only its item, unless it will last.

    `verb` names the done ones, as in `12 scored`, and `already` counts those of earlier passes.
    """
    counts, reasons, lock = Counter(done=already), Counter[str](), Lock()

    def attempt(item: Item, check: Progress) -> None:
        ending, reason = "done", ""
        try:
            work(item)
        except Pending:
            ending = "waiting"
        except ModelError as error:
            if error.lasting or client.outage:
                raise Refused(str(client.outage or error)) from error
            ending, reason = "failed", str(error)
        with lock:
            counts[ending] += 1
            reasons.update([reason] if reason else ())

    def report() -> None:
        with lock:
            ended, done = counts.total(), counts["done"]
        progress(ended, already + len(items), f"{done:,} {verb}")

    work_through(items, attempt, client.spec.concurrency, report)
    reason = max(reasons, key=reasons.__getitem__, default="")
    return Attempts(counts["done"], counts["failed"], counts["waiting"], reason)
