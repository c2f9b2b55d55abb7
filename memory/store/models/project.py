"""Projects, and the people who belong to them."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from memory.grades.settings import GradingSettings
from memory.settings import MemorySettings
from memory.store.fields import StructField


class Role(models.TextChoices):
    """Each role may do everything that the ones before it may."""

    VIEWER = "viewer"
    REVIEWER = "reviewer"
    OWNER = "owner"

    @property
    def and_above(self) -> list["Role"]:
        roles = list(Role)
        return roles[roles.index(self) :]


class Project(models.Model):
    name = models.CharField(max_length=100)
    slug = models.CharField(max_length=100, unique=True)
    synthetic = models.BooleanField(default=False)
    memory_settings = StructField(MemorySettings, null=True)
    """The budget for new replays. Proposed from the runs' lengths at the first replay."""
    grading_settings = StructField(GradingSettings, null=True)
    mappings = StructField(tuple[str, ...], default=tuple)
    """As their authors wrote them, the newest first. Every import uses them."""
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def grading(self) -> GradingSettings:
        return self.grading_settings or GradingSettings()


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_membership")]
