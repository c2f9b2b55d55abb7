"""Batches of runs."""

from typing import Any

from django.db import models
from django.utils import timezone

from memory.store.models.project import Project
from memory.store.models.run import Run

MAX_BATCH_NAME = 100


class Batch(models.Model):
    """The runs of one evaluation job. Two jobs can give the same run, which is then in both."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="batches")
    name = models.CharField(max_length=MAX_BATCH_NAME)
    runs: "models.ManyToManyField[Run, Any]" = models.ManyToManyField(Run, related_name="batches")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_batch")]

    def __str__(self) -> str:
        return self.name
