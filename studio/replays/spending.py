"""The chat client's reply cache and token cap, kept in the database so that workers share them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import F, Q

from memory.engines.model.client import CapReached, Reply
from memory.store.models import Project
from studio.jobs.models import Job
from studio.replays.models import Allowance, CachedReply


class _Shared:
    """Clients call from threads of their own, whose connections Django would leave open."""

    def __init__(self) -> None:
        self._home = threading.get_ident()

    @contextmanager
    def _database(self) -> Iterator[None]:
        try:
            yield
        finally:
            if threading.get_ident() != self._home and not connection.in_atomic_block:
                connection.close()


class StoredReplies(_Shared):
    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project

    def get(self, key: str, /) -> Reply | None:
        with self._database():
            rows = CachedReply.objects.filter(project=self._project, key=key)
            return rows.values_list("reply", flat=True).first()

    def __setitem__(self, key: str, reply: Reply, /) -> None:
        row = CachedReply(project=self._project, key=key, reply=reply)
        with self._database():
            CachedReply.objects.bulk_create([row], ignore_conflicts=True)


class JobCap(_Shared):
    """A worker that dies during a call leaves its reservation spent, to be safe."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._allowance = Allowance.objects.filter(job=job.parent_id or job.pk)

    def reserve(self, tokens: int) -> None:
        has_room = Q(limit=None) | Q(limit__gte=F("spent") + tokens)
        with self._database():
            if not self._allowance.filter(has_room).update(spent=F("spent") + tokens):
                raise CapReached(self._allowance.get().limit or 0)

    def settle(self, reserved: int, spent: int) -> None:
        with self._database():
            self._allowance.update(spent=F("spent") + spent - reserved)
