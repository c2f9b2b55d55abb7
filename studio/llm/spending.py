"""The chat client's reply cache, token cap and meter, in the database that workers share."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import F, Q

from memory.llm.client import CapReached, Reply
from memory.store.models import Project
from studio.jobs.models import Job
from studio.llm.models import Allowance, CachedReply, ModelRequest, ModelUsage


@contextmanager
def _briefly() -> Iterator[None]:
    """A database server has few connections, so none stays open while a model thinks."""
    try:
        yield
    finally:
        if connection.vendor != "sqlite" and not connection.in_atomic_block:
            connection.close()


class StoredReplies:
    def __init__(self, project: Project) -> None:
        self._project = project

    def get(self, key: str, /) -> Reply | None:
        with _briefly():
            rows = CachedReply.objects.filter(project=self._project, key=key)
            return rows.values_list("reply", flat=True).first()

    def __setitem__(self, key: str, reply: Reply, /) -> None:
        row = CachedReply(project=self._project, key=key, reply=reply)
        with _briefly():
            CachedReply.objects.bulk_create([row], ignore_conflicts=True)


class JobCap:
    """A worker that dies during a call leaves its reservation spent, to be safe."""

    def __init__(self, job: Job) -> None:
        self._allowance = Allowance.objects.filter(job=job.parent_id or job.pk)

    def reserve(self, tokens: int) -> None:
        has_room = Q(limit=None) | Q(limit__gte=F("spent") + tokens)
        with _briefly():
            if not self._allowance.filter(has_room).update(spent=F("spent") + tokens):
                raise CapReached(self._allowance.get().limit or 0)

    def settle(self, reserved: int, spent: int) -> None:
        with _briefly():
            self._allowance.update(spent=F("spent") + spent - reserved)


class JobMeter:
    def __init__(self, job: Job, purpose: str, model: str) -> None:
        self._key = {
            "project_id": job.project_id,
            "job_id": job.parent_id or job.pk,
            "purpose": purpose,
            "model": model,
        }

    @classmethod
    def of_request(cls, request: ModelRequest) -> "JobMeter":
        return cls(request.job, request.purpose, request.model)

    def __call__(self, reply: Reply, failed: bool) -> None:
        tokens = reply.prompt_tokens + reply.completion_tokens
        self.add(calls=1, failures=failed, tokens=tokens, latency_ms=reply.latency_ms)

    def add(self, **added: int) -> None:
        sums = {name: F(name) + int(count) for name, count in added.items()}
        usage = ModelUsage.objects.filter(**self._key)
        with _briefly():
            if not usage.update(**sums):
                ModelUsage.objects.bulk_create([ModelUsage(**self._key)], ignore_conflicts=True)
                usage.update(**sums)


MAX_CAP = 10**12


def set_cap(job: Job, cap: int | None) -> None:
    Allowance.objects.update_or_create(job=job, defaults={"limit": cap and min(cap, MAX_CAP)})
