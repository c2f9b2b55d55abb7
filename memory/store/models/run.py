"""Runs, their turns, and where they came from."""

from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from msgspec import Struct

from memory.store.fields import PackedStructField, StructField
from memory.store.models.project import Project
from memory.transcript import GraderReport, Message, Score, ScoreChange, Turn, Usage

OUTCOMES = [(outcome, outcome) for outcome in ("failure", "success", "unknown")]

TURN_BITS = 20
"""A turn's id is its run's id followed by its number. The search index then names runs without a
join, and a run's turns lie together on disk."""
MAX_TURN = 2**TURN_BITS - 1
MAX_METADATA_LENGTH = 200
MAX_TOOL_NAME = 500
"""PostgreSQL cannot index much longer text."""


class SourceFile(models.Model):
    """An imported file, kept as it came."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="source_files")
    name = models.TextField()
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    stored_as = models.CharField(max_length=200)
    """Its name in the default storage, where it lies compressed."""
    also_holds: "models.ManyToManyField[Run, Any]" = models.ManyToManyField("Run", related_name="+")
    """Runs that name another file as their source, though this one has their text too."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="one_original")]


class Run(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    fingerprint = models.CharField(max_length=32)
    format = models.CharField(max_length=40)
    task_id = models.TextField(default="")
    attempt = models.TextField(default="")
    benchmark = models.TextField(default="")
    task_key = models.CharField(max_length=32)
    """Groups attempts at one task, and splits datasets."""
    request = models.TextField(default="")
    """The start of the opening request, for lists."""
    agent = models.TextField(default="")
    model = models.TextField(default="")
    outcome = models.CharField(max_length=10, choices=OUTCOMES, default="unknown")
    reported_outcome = models.CharField(max_length=10, choices=OUTCOMES, default="unknown")
    """What the files said, before any pass mark or correction."""
    outcome_inferred = models.BooleanField(default=False)
    reward = models.FloatField(null=True)
    scores = StructField(dict[str, Score], default=dict)
    invalid = models.TextField(default="")
    """Why the grader gave no real verdict. The outcome is then unknown."""
    incomplete = models.TextField(default="")
    started_at = models.DateTimeField(null=True)
    cost = models.FloatField(null=True)
    """In dollars, where the log says."""
    duration = models.FloatField(null=True)
    """In seconds."""
    created_at = models.DateTimeField(default=timezone.now)

    turn_count = models.IntegerField(default=0)
    """The agent's turns, which is also the last turn's number."""
    message_count = models.IntegerField(default=0)
    tool_call_count = models.IntegerField(default=0)
    error_count = models.IntegerField(default=0)
    opening_tokens = models.BigIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)
    """An estimate for everything after turn 0, which is what budgets count."""
    findings_cover = models.IntegerField(default=0)
    """How many messages the run had when its findings were stored."""
    findings_version = models.IntegerField(default=0)
    reasons_version = models.IntegerField(default=0)

    source_id = models.CharField(max_length=200, default="")
    parent_source_id = models.CharField(max_length=200, default="")
    parent_call_id = models.TextField(default="")
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    source_file = models.ForeignKey(SourceFile, models.SET_NULL, null=True, related_name="runs")
    source_name = models.TextField(default="")
    source_line = models.IntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "outcome", "id"]),
            models.Index(fields=["project", "task_key"]),
            models.Index(fields=["project", "source_id"]),
            models.Index(fields=["project", "parent_source_id"]),
        ]

    def __str__(self) -> str:
        if not self.task_id:
            return f"run {self.pk}"
        # Harbor starts a trial's name with its task's.
        attempt = self.attempt.removeprefix(f"{self.task_id}__")
        return f"task {self.task_id}" + (f", attempt {attempt}" if attempt else "")

    @property
    def all_tokens(self) -> int:
        return self.opening_tokens + self.tokens

    def turn_key(self, number: int) -> int:
        return self.pk << TURN_BITS | number


class RunDetails(models.Model):
    """The bulky parts of a run, kept apart so that lists stay quick."""

    class Values(Struct, frozen=True, omit_defaults=True):
        """Each field is the `Transcript` field of the same name."""

        ids_from_outside: bool = False
        usage: Usage | None = None
        tools: tuple[dict[str, Any], ...] = ()
        metadata: dict[str, Any] = {}
        answer_key: dict[str, Any] = {}
        report: GraderReport = GraderReport()
        submission: str = ""
        score_changes: tuple[ScoreChange, ...] = ()
        repairs: tuple[str, ...] = ()

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="details")
    values = StructField(Values)


class MetadataValue(models.Model):
    """A short value from a run's metadata, as text, for filters."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="metadata_values")
    name = models.CharField(max_length=MAX_METADATA_LENGTH)
    value = models.CharField(max_length=MAX_METADATA_LENGTH)


class Fingerprint(models.Model):
    """Every fingerprint that a run has had. Runs with the same text and ids share theirs."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    digest = models.CharField(max_length=32)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["project", "digest"], name="runs_by_fingerprint")]


class StoredTurn(models.Model):
    id = models.BigIntegerField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="turns")
    number = models.IntegerField()
    tokens = models.IntegerField()
    has_error = models.BooleanField()
    tool = models.TextField()
    """The name of the turn's first call, if it has one."""
    messages = PackedStructField(tuple[Message, ...])
    later_tools = models.TextField(null=True)
    """The other names among its calls, if it has any, each between line breaks."""

    class Meta:
        indexes = [
            models.Index(fields=["run", "tool"], name="turns_by_run"),
            models.Index(
                fields=["run"],
                name="turns_with_later_tools",
                condition=models.Q(later_tools__isnull=False),
            ),
        ]

    @property
    def turn(self) -> Turn:
        return Turn(self.number, self.messages)


class StoredImage(models.Model):
    """An image that a run shows. The runs of a project that show the same one share its file."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="images")
    sha256 = models.CharField(max_length=64, db_index=True)
    media_type = models.CharField(max_length=20)
    stored_as = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "sha256"], name="one_image")]


class OutcomeChange(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="outcome_changes")
    before = models.CharField(max_length=10, choices=OUTCOMES)
    after = models.CharField(max_length=10, choices=OUTCOMES)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    credit = models.TextField(default="")
    """The person who made the change elsewhere, if it came in a download."""
    source = models.TextField(default="")
    """Where the new outcome came from, such as a file's name."""
    created_at = models.DateTimeField(default=timezone.now)

    BY_A_PERSON = models.Q(user__isnull=False) | models.Q(credit__gt="")

    @property
    def by(self) -> str:
        return self.user.username if self.user else self.credit
