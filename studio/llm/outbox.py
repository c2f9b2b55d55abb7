"""The calls of a job that go out in a request file, in the database until their replies come."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import F, QuerySet, Sum

from memory.llm.batch_format import request_line
from memory.llm.faults import CapReached, ModelError, Pending
from memory.llm.file_client import Replies
from memory.store.models import Project
from memory.text.storable import storable
from studio.jobs.models import Job
from studio.llm.models import Allowance, ModelRequest, ModelUsage
from studio.llm.spending import JobCap, JobMeter

REFUSALS_READ = 20
LINES_AT_ONCE = 50


class JobOutbox:
    def __init__(self, job: Job, purpose: ModelUsage.Purpose, model: str) -> None:
        self._job, self._purpose, self._model = job, purpose, model
        self._requests = ModelRequest.objects.filter(project=job.project_id)

    def replies(self, key: str) -> Replies:
        row = self._requests.filter(key=key).defer("body").first()
        if row is None:
            return Replies()
        earlier = row.earlier if row.job_id == self._job.pk else len(row.replies)
        return Replies(row.replies, earlier, row.rejected)

    @transaction.atomic
    def reject(self, key: str, errors: Sequence[ModelError]) -> None:
        row = self._requests.defer("body").get(key=key)
        # Those that came as errors were counted as failures on arrival.
        newly = row.replies[row.rejected : len(errors)]
        JobMeter.of_request(row).add(failures=sum(each.status == 200 for each in newly))
        row.rejected, row.problem = len(errors), storable(str(errors[-1]))
        row.fault = errors[-1].fault
        row.save(update_fields=["rejected", "problem", "fault"])

    @transaction.atomic
    def add(self, key: str, body: dict[str, Any], prompt_tokens: int, most_tokens: int) -> None:
        row = self._requests.filter(key=key).defer("body").first()
        row = row or ModelRequest(project_id=self._job.project_id, key=key, job=self._job)
        if row.job_id != self._job.pk:
            JobCap(row.job).settle(row.reserved, 0)
            row.job, row.earlier = self._job, len(row.replies)
        elif row.waiting:
            return
        try:
            JobCap(self._job).reserve(most_tokens)
        except CapReached:
            # Replies are mostly shorter than their limits, so the next round will have room.
            if waiting_requests(self._job).exists():
                raise Pending from None
            raise
        row.purpose, row.model, row.body = self._purpose, self._model, _json(body)
        row.prompt_tokens, row.reserved, row.waiting = prompt_tokens, most_tokens, True
        row.save()

    def refusals(self) -> Iterable[str]:
        refused = self._requests.filter(model=self._model, fault="rejected").order_by("-pk")
        return set(refused.values_list("problem", flat=True)[:REFUSALS_READ])


def waiting_requests(job: Job) -> QuerySet[ModelRequest]:
    return ModelRequest.objects.filter(job=job, waiting=True)


@transaction.atomic
def withdraw_requests(job: Job) -> None:
    """Before each pass, which asks again for those it still needs. A late reply is still taken."""
    waiting = waiting_requests(job)
    if reserved := waiting.aggregate(all=Sum("reserved"))["all"]:
        Allowance.objects.filter(job=job).update(spent=F("spent") - reserved)
        waiting.update(waiting=False, reserved=0, body="")


def forget_requests(project: Project) -> None:
    """For a run that is being deleted. Nothing tells which requests and replies quote it."""
    paused = project.jobs.filter(state=Job.State.PAUSED)
    for job in paused:
        withdraw_requests(job)
    reason = "A run was deleted, and with it the stored requests. Resume to write them again."
    paused.update(state=Job.State.FAILED, error=reason, result={})
    ModelRequest.objects.filter(project=project).delete()


def request_lines(job: Job) -> Iterator[bytes]:
    """A few at a time, so that neither the file nor a cursor is held while it is sent."""
    rows, last = waiting_requests(job).order_by("pk").values_list("pk", "key", "body"), 0
    while some := list(rows.filter(pk__gt=last)[:LINES_AT_ONCE]):
        yield from (request_line(key, body) for _, key, body in some)
        last = some[-1][0]


def _json(body: dict[str, Any]) -> str:
    return msgspec.json.encode(body).decode()
