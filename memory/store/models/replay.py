"""Replays with their events, and findings."""

from typing import get_args

from django.conf import settings as django_settings
from django.db import models
from django.utils import timezone

from memory.events import AnyEvent, Origin
from memory.findings.finding import Finding
from memory.settings import MemorySettings
from memory.store.fields import StructField
from memory.store.models.run import Run

ORIGINS = [(origin, origin) for origin in get_args(Origin)]


class Replay(models.Model):
    """One pass of a memory over a run. A run's `recorded` replay holds the memory it really had."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="replays")
    origin = models.CharField(max_length=10, choices=ORIGINS)
    engine = models.TextField()
    policy = models.CharField(max_length=40)
    key = models.CharField(max_length=64, null=True)
    """Names the work that made it. Doing that work twice leaves one replay."""
    complete = models.BooleanField(default=True)
    """False if an outage left gaps, or every call failed. It is then never a run's current one."""
    created_at = models.DateTimeField(default=timezone.now)

    page_count = models.IntegerField(default=0)
    recall_count = models.IntegerField(default=0)
    intervention_count = models.IntegerField(default=0)
    reminder_count = models.IntegerField(default=0)
    failure_count = models.IntegerField(default=0)
    call_count = models.IntegerField(default=0)
    """What this memory needs, so cached calls count. `ModelUsage` has what jobs sent."""
    call_tokens = models.BigIntegerField(default=0)
    call_latency_ms = models.BigIntegerField(default=0)

    settings = StructField(MemorySettings)
    context_sizes = StructField(tuple[int, ...], default=tuple)
    """The context's tokens before each turn, by turn number."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_replay_per_key")]


class StoredEvent(models.Model):
    """Events are only ever appended, so their ids give their order within a replay."""

    replay = models.ForeignKey(Replay, models.CASCADE, db_index=False, related_name="events")
    turn = models.IntegerField()
    kind = models.CharField(max_length=20)
    origin = models.CharField(max_length=10, choices=ORIGINS)
    engine = models.TextField()
    silent = models.BooleanField(default=False)
    """An intervention that says nothing."""
    asked_by = models.ForeignKey(
        django_settings.AUTH_USER_MODEL, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    event = StructField(AnyEvent)

    class Meta:
        indexes = [models.Index(fields=["replay", "turn"])]


class StoredFinding(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="findings")
    kind = models.CharField(max_length=40)
    finding = StructField(Finding)
