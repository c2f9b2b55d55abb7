"""A project's gateway settings, and the state of each run that passes through."""

from typing import Any

from django.db import models
from django.utils import timezone

from memory.store.fields import PackedStructField, StructField
from memory.store.models import Project, Replay, Run
from studio.gateway.protocol.history import Ledger
from studio.gateway.protocol.samples import LatestRequest

MAX_NAME_LENGTH = 150


class GatewaySettings(models.Model):
    class Mode(models.TextChoices):
        PAPER = "paper", "Apply SAM and reminders, at the paper's budget"
        PROJECT = "project", "Apply this project's memory settings"
        RECORD = "record", "Only record"

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.PAPER)
    agent_model = models.TextField(default="")
    """The operator's name for the model that requests go to. Empty for the default."""
    memory_model = models.TextField(default="")
    """Empty for the extractive engine."""

    @classmethod
    def of(cls, project: Project) -> "GatewaySettings":
        found = cls.objects.filter(project=project).first() or cls()
        found.project = project  # Saves a query.
        return found


class LiveRun(models.Model):
    """One conversation. A name has as many as have come through its URL."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    replay = models.ForeignKey(Replay, models.SET_NULL, null=True, related_name="+")
    """The memory that the agent is given, with its settings. None when it is only recorded."""
    memory_model = models.TextField(default="")
    version = models.IntegerField(default=0)
    """Rises with each change, so that a request can tell that another has overtaken it."""
    ledger = StructField(Ledger, default=Ledger)
    latest = StructField(LatestRequest, default=dict)
    """The default is what migrations can name. It is read back as an empty `LatestRequest`."""
    last_reply = models.CharField(max_length=16, default="")
    """Its meaning. The agent's next request carries that reply, which finds the run at once."""
    requests = models.IntegerField(default=1)
    """How many it has had, not counting those that were sent again."""
    active_at = models.DateTimeField(default=timezone.now)
    finished = models.BooleanField(default=False)
    """An outcome was posted, and the conversation has not gone on since."""

    class Meta:
        indexes = [
            models.Index(fields=["project", "name", "active_at"]),
            models.Index(fields=["project", "name", "last_reply"]),
        ]


class ResponseHistory(models.Model):
    """The conversation up to a reply, for a request that names it in `previous_response_id`."""

    live = models.ForeignKey(LiveRun, models.CASCADE, related_name="responses")
    response_id = models.CharField(max_length=200, db_index=True)
    earlier_id = models.BigIntegerField(null=True)
    """The row of the same run that holds what comes before `items`."""
    digest = models.CharField(max_length=16)
    """Of the whole conversation. A request that sends it all finds its earlier row by this."""
    items = PackedStructField(list[dict[str, Any]])
