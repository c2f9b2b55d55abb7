"""What the ranker of suggested pivots noticed in a run. It can always be worked out again."""

from typing import NamedTuple

from django.db import models

from memory.store.fields import StructField
from memory.store.models import Run


class Clue(NamedTuple):
    """What one signal has to say about one turn."""

    turn: int
    strength: float = 1.0
    """From 0 to 1, except where a signal says otherwise."""
    reason: str = ""
    evidence: tuple[int, ...] = ()


Clues = list[dict[str, Clue]]
"""For each turn from 1 on, its clues by the name of their signal."""


class StoredClues(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    basis = models.CharField(max_length=200)
    """What they were worked out from. They are stale once this differs."""
    clues = StructField(Clues)
