"""What models have said, and what jobs have spent on them."""

from django.db import models

from annotation.models import Label
from memory.engines.model.committee import Assessment, Reference
from memory.llm.reply import Reply
from memory.store.fields import StructField
from memory.store.models import Project
from studio.jobs.models import Job


class CachedReply(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=64)
    """A hash of the server's address and the request."""
    reply = StructField(Reply)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_reply")]


class Allowance(models.Model):
    """A job's token cap. All of its parts draw on it, whichever workers have them."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="allowance")
    limit = models.BigIntegerField(null=True)
    spent = models.BigIntegerField(default=0)


class ModelUsage(models.Model):
    """The calls that a job sent to one model. Cached replies and retries are not counted."""

    class Purpose(models.TextChoices):
        REPLAY = "replay", "Replays"
        COMMITTEE = "committee", "Scoring: committee"
        ASSESSOR = "assessor", "Scoring: assessor"
        JUDGE = "judge", "Finding pivots"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="usages")
    purpose = models.CharField(max_length=10, choices=Purpose)
    model = models.TextField(default="")
    calls = models.BigIntegerField(default=0)
    failures = models.BigIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)
    latency_ms = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "purpose", "model"], name="one_usage")
        ]


class Grounds(models.Model):
    """What lies behind an assessor's rating of a recall."""

    label = models.OneToOneField(Label, models.CASCADE, primary_key=True, related_name="+")
    assessment = StructField(Assessment)
    references = StructField(tuple[Reference, ...])
