"""The jobs table, and the workers that draw on it."""

from datetime import timedelta
from math import ceil
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from memory.store.fields import StructField
from memory.store.models import Project

HEARTBEAT = timedelta(seconds=3)
LEASE = timedelta(seconds=20)
"""A worker or a job that has been silent for this long is taken to be dead."""


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"
        """It has handed its work to parts, and ends when they have."""
        PAUSED = "paused"
        """Its result counts `pending` requests, and it goes on once their replies are given."""
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING, State.WAITING)
    STOPPED = (State.FAILED, State.CANCELLED, State.PAUSED)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    """Who asked. The job has this person's access."""
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="parts")
    kind = models.CharField(max_length=60)
    """`datasets.build` is done by the function `build` in `studio.datasets.jobs`."""
    title = models.TextField()
    link = models.TextField(default="")
    """The path, without the site's prefix, of the page that shows what it made."""

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    cancelling = models.BooleanField(default=False)
    """It has been asked to stop. It stays active until its work really has."""
    attempt = models.IntegerField(default=0)
    interruptions = models.IntegerField(default=0)
    worker = models.CharField(max_length=200, default="")
    heard_at = models.DateTimeField(default=timezone.now)
    """When it was last sent to the broker, or when its worker last renewed the lease."""
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(null=True)
    note = models.TextField(default="")
    error = models.TextField(default="")
    parameters = StructField(dict[str, Any], default=dict)
    result = StructField(dict[str, Any], default=dict)

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def percent(self) -> int | None:
        if not self.total:
            return None
        done: float = self.done
        if self.state == self.State.WAITING:
            under_way = self.parts.filter(state=self.State.RUNNING)
            progress = under_way.values_list("done", "total")
            done += sum(units / total for units, total in progress if total)
        return min(100, int(100 * done / self.total))

    @property
    def took(self) -> timedelta | None:
        """From being asked for until it ended, to the second."""
        if self.finished_at is None:
            return None
        return timedelta(seconds=ceil((self.finished_at - self.created_at).total_seconds()))


class Worker(models.Model):
    name = models.CharField(max_length=200, primary_key=True)
    heard_at = models.DateTimeField()
    has_broker = models.BooleanField(default=True)

    @classmethod
    def alive(cls) -> "models.QuerySet[Worker]":
        return cls.objects.filter(heard_at__gt=timezone.now() - LEASE)
