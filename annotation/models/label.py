"""Labels and their history."""

from typing import get_args

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from annotation.kinds import KINDS, Body
from memory.store.models import Project, Run, StoredEvent
from memory.transcript import LabelOrigin


class Label(models.Model):
    """What one person, model or imported file says now about one run, turn or event."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="+")
    turn = models.IntegerField(null=True)
    event = models.ForeignKey(StoredEvent, models.RESTRICT, null=True, related_name="+")
    other_event = models.ForeignKey(StoredEvent, models.RESTRICT, null=True, related_name="+")
    kind = models.CharField(max_length=20)
    slot = models.CharField(max_length=32)
    """A hash of who speaks, the kind and the target. Saying it again makes a new version."""

    origin = models.CharField(max_length=10, choices=[(o, o) for o in get_args(LabelOrigin)])
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    credit = models.TextField()
    """The name of the person, the model or the team that made it."""
    final = models.BooleanField(default=False)
    """An adjudicator's decision. It stands beside the labels that it settles."""
    from_suggestion = models.BooleanField(default=False)
    drafted_by = models.TextField(default="", db_default="")
    """The `credit` of the model whose draft its author accepted or, on a rejection, rejected."""

    body = models.JSONField(null=True)
    """Null while the label is withdrawn."""
    version = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "slot"], name="one_label_per_slot")]
        indexes = [
            # Queries name the project, and SQLite would read all its labels to find some runs'.
            models.Index(fields=["project", "run"]),
            models.Index(fields=["project", "kind", "run"], name="labels_by_kind"),
        ]

    @property
    def says(self) -> Body:
        return msgspec.convert(self.body, KINDS[self.kind])


class LabelVersion(models.Model):
    label = models.ForeignKey(Label, models.CASCADE, db_index=False, related_name="versions")
    number = models.IntegerField()
    body = models.JSONField(null=True)
    drafted_by = models.TextField(default="", db_default="")
    change = models.UUIDField(null=True)
    """Shared by the versions that one act wrote. Null once it is undone, and on an undo itself."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["label", "number"], name="one_version")]
