"""What a project asks of its reviewers."""

from django.db import models
from msgspec import Struct

from memory.store.fields import StructField
from memory.store.models import Project


class Category(Struct, frozen=True):
    key: str
    """What labels store. It stays the same when the title changes."""
    title: str
    meaning: str = ""
    removed: bool = False
    """No longer offered, and kept for the labels that have it."""


class Guidelines(models.Model):
    """Either field is null until an owner edits it, and the default stands for it."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    text = models.TextField(null=True)
    categories = StructField(tuple[Category, ...], null=True)
