"""Secrets that stand for a person. Only their hashes are stored."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class Token(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    start = models.CharField(max_length=12)
    """Its first characters, by which its holder can tell it from their others."""
    name = models.CharField(max_length=100, default="")
    created_at = models.DateTimeField(default=timezone.now)


class SignInLink(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
