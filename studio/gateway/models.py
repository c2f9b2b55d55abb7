"""A project's gateway settings, and the state of each run that passes through."""

from typing import Any

from django.db import models

from memory.store.fields import StructField
from memory.store.models import Project, Replay, Run
from studio.gateway.protocol.history import Ledger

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
        return cls.objects.filter(project=project).first() or cls(project=project)


class LiveRun(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    replay = models.ForeignKey(Replay, models.SET_NULL, null=True, related_name="+")
    """The memory that the agent is given, with its settings. None when it is only recorded."""
    memory_model = models.TextField(default="")
    version = models.IntegerField(default=0)
    """Rises with each change, so that a request can tell that another has overtaken it."""
    ledger = StructField(Ledger, default=Ledger)
    answered = StructField(tuple[str, ...], default=tuple)
    """The digests of the latest requests that became turns, the newest last."""
    completion = StructField(dict[str, Any], null=True)
    """What the agent was last given, until it moves on. A retry gets it again."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_live_run")]
