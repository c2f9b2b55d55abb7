"""Causes that are kept, and which failure is in which."""

from django.db import models

from memory.store.models import Project, Run


class CauseSource(models.TextChoices):
    """What named a cause, or put a failure in it."""

    GRADE = "grade"
    LIKENESS = "likeness"
    MODEL = "model"
    PERSON = "person"


class StoredCause(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="causes")
    key = models.CharField(max_length=32)
    name = models.TextField(default="")
    """Only a model's or a person's. Other names come from the runs, and so go when they do."""
    description = models.TextField(default="")
    described_by = models.TextField(default="")
    """Such as `Model qwen` or `Reviewer ana`."""
    source = models.CharField(max_length=10)
    """The `CauseSource` of its name."""
    credit = models.TextField(default="")
    edited = models.BooleanField(default=False)
    """A person has named or merged it, so regrouping leaves it and its runs alone."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_cause")]


class Placement(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    cause = models.ForeignKey(StoredCause, models.CASCADE, related_name="placements")
    source = models.CharField(max_length=10)
    """A `CauseSource`."""
    credit = models.TextField(default="")
