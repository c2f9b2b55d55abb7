"""Questions, their wordings, and what models and people have answered."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from memory.store.models import Project, Run


class Question(models.Model):
    """Its `text` and `choices` are those of its newest version."""

    class Kind(models.TextChoices):
        YES_NO = "yes_no", "Yes or no"
        CHOICE = "choice", "One of some choices"
        NUMBER = "number", "A number"

    project = models.ForeignKey(Project, models.CASCADE, related_name="questions")
    name = models.TextField(default="")
    """A short heading, where the text is too long for one."""
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.YES_NO)
    is_tag = models.BooleanField(default=False)
    """Only people answer it."""
    text = models.TextField()
    choices = models.JSONField(default=list)
    version = models.IntegerField(default=1)
    meaning_since = models.IntegerField(default=1)
    """The version that last changed what it asks. People's answers since then still hold."""
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.name or self.text

    @property
    def values(self) -> list[str]:
        """The answers that it allows, or none if it takes a number."""
        return ["yes", "no"] if self.kind == self.Kind.YES_NO else self.choices


class QuestionVersion(models.Model):
    question = models.ForeignKey(Question, models.CASCADE, db_index=False, related_name="versions")
    number = models.IntegerField()
    text = models.TextField()
    choices = models.JSONField(default=list)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["question", "number"], name="one_wording")]


class Answer(models.Model):
    """What one person or model says of one run, to one version of a question."""

    class Origin(models.TextChoices):
        MODEL = "model"
        PERSON = "person"

    question = models.ForeignKey(Question, models.CASCADE, db_index=False, related_name="+")
    version = models.IntegerField()
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    turn_count = models.IntegerField()
    """Of the run when it was answered. A model is asked again about one that has grown."""

    origin = models.CharField(max_length=10, choices=Origin)
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    credit = models.TextField()
    """The name of the person or the model."""

    value = models.TextField()
    explanation = models.TextField(default="")
    turns = models.JSONField(default=list)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["question", "run", "version", "origin", "credit"], name="one_answer"
            )
        ]
