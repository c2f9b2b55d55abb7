"""Invitations to a project. Only the hash of a link's secret is stored."""

from django.conf import settings
from django.db import models

from memory.store.models import Project, Role


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    places = models.PositiveSmallIntegerField()
    """How many more people can join by it."""
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()
    used_by = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    closed_to = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    """People who lost its role after it was made."""
