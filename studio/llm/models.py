"""What models have said, and what jobs have spent on them."""

from django.db import models

from annotation.models import Label
from memory.engines.model.committee import Assessment, Reference
from memory.llm.batch_format import Returned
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
        CAUSES = "causes", "Grouping failures"
        JUDGE = "judge", "Finding pivots"
        QUESTION = "question", "Questions"
        EXPERIMENT = "experiment", "Experiments"
        PIVOT_TEST = "pivot_test", "Pivot tests"
        ACTION_JUDGE = "action_judge", "Pivot tests: judge"
        PLANS = "plans", "Plan deviations"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="usages")
    purpose = models.CharField(max_length=30)
    """A `Purpose`."""
    model = models.TextField(default="")
    calls = models.BigIntegerField(default=0)
    failures = models.BigIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)
    latency_ms = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "purpose", "model"], name="one_usage")
        ]


class ModelRequest(models.Model):
    """A call that goes out in a request file. Its replies stay here, as their cache."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=64)
    """A hash of the request, and its `custom_id`."""
    job = models.ForeignKey(Job, models.CASCADE, db_index=False, related_name="model_requests")
    """The last to ask for it."""
    purpose = models.CharField(max_length=30)
    model = models.TextField()
    waiting = models.BooleanField(default=False)
    """It belongs in the job's next request file."""
    prompt_tokens = models.IntegerField(default=0)
    reserved = models.IntegerField(default=0)
    """What it holds of the job's cap while it waits."""
    earlier = models.IntegerField(default=0)
    """How many of the first replies came for other jobs."""
    rejected = models.IntegerField(default=0)
    """How many of the first replies were of no use. `fault` and `problem` tell of the last."""
    fault = models.CharField(max_length=20, default="")
    problem = models.TextField(default="")
    replies = StructField(tuple[Returned, ...], default=tuple)
    body = models.TextField(default="")
    """The request as JSON, kept only while it waits."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_request")]
        indexes = [models.Index(fields=["job", "waiting"])]


class Grounds(models.Model):
    """What lies behind an assessor's rating of a recall."""

    label = models.OneToOneField(Label, models.CASCADE, primary_key=True, related_name="+")
    assessment = StructField(Assessment)
    references = StructField(tuple[Reference, ...])
