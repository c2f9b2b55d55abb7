"""Versions of a project's datasets."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from annotation.datasets.manifest import Manifest
from memory.store.fields import StructField
from memory.store.models import Project
from studio.jobs.models import Job


class Dataset(models.Model):
    """One export. Its files never change, whatever happens to the labels."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    version = models.IntegerField()
    kind = models.CharField(max_length=20)
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    stored_as = models.CharField(max_length=200)
    """The name of its zip archive in the default storage. Empty once an owner has deleted it."""
    size = models.BigIntegerField()
    manifest = StructField(Manifest)
    other_projects = models.JSONField(default=list)
    """The ids of the further projects that it drew on. No relation, so as to outlast them."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "version"], name="one_dataset_version")
        ]

    @property
    def name(self) -> str:
        return f"{self.project.slug}-{self.kind}-{self.manifest.recipe.format}-v{self.version}"
