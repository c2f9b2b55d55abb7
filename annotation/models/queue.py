"""Queues, their items, and who has taken which."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from memory.store.models import Project, Run, StoredEvent


class Queue(models.Model):
    class Kind(models.TextChoices):
        RUNS = "runs"
        RECALLS = "recalls"

    project = models.ForeignKey(Project, models.CASCADE, related_name="queues")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.RUNS)
    source = models.TextField(default="")
    """The query string of the filter that chose its runs."""
    reviews_per_item = models.PositiveSmallIntegerField(default=1)
    claim_minutes = models.PositiveIntegerField(default=30)
    hide_suggestions = models.BooleanField(default=False)
    reviewers = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    all_reviewers = models.BooleanField(default=True)
    """Whoever has the reviewer role takes part too. Owners take part only when they are named,
    since taking part hides labels from them."""
    closed = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Item(models.Model):
    """A run, or one of its recalls. Items are handed out in the order of their ids."""

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="items")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    event = models.ForeignKey(StoredEvent, models.CASCADE, null=True, related_name="+")
    reviews = models.PositiveSmallIntegerField(default=0)
    """How many of its claims were submitted."""

    class Meta:
        # The access check asks this of each label, and SQLite would read the whole queue.
        indexes = [models.Index(fields=["queue", "run"], name="items_by_run")]


class Claim(models.Model):
    """One person's dealings with one item."""

    class State(models.TextChoices):
        HELD = "held"
        SUBMITTED = "submitted"
        SKIPPED = "skipped"

    item = models.ForeignKey(Item, models.CASCADE, db_index=False, related_name="claims")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    state = models.CharField(max_length=10, choices=State)
    until = models.DateTimeField()
    """When a held claim expires, or when it was submitted or skipped."""
    first_submitted_at = models.DateTimeField(null=True)
    """It outlasts an undone review, since the others' labels have been seen by then."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "user"], name="one_claim")]
