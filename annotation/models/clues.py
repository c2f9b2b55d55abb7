"""What the ranker of suggested pivots noticed in a run. It can always be worked out again."""

from django.db import models

from annotation.suggestions.clues import Clues
from memory.store.fields import StructField
from memory.store.models import Run


class StoredClues(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    basis = models.CharField(max_length=200)
    """What they were worked out from. They are stale once this differs."""
    clues = StructField(Clues)
