"""What an agent's model did at a pivot, with the reminder and without."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from django.db import models
from django.utils import timezone
from msgspec import Struct

from annotation.kinds import Action
from memory.store.fields import StructField
from memory.store.models import Run
from memory.transcript import Message, ToolCall

SampleVerdict = Literal["right", "wrong", "unscored", "failed"]


class GradedCall(Struct, frozen=True, omit_defaults=True):
    """A call that the grade finds wrong, unwanted or missing."""

    turn: int | None
    position: int | None
    """Among its turn's calls, if it was made."""
    expected: ToolCall | None
    differing: tuple[str, ...] = ()
    """The arguments that the grade names."""


class RightAction(Struct, frozen=True, omit_defaults=True):
    """What is known of the right action at a pivot. All of it is hindsight."""

    corrections: tuple[Action, ...] = ()
    calls: tuple[GradedCall, ...] = ()
    note: str = ""
    """The reviewer's, which only a judge reads."""
    reasons: tuple[str, ...] = ()
    """The kind and subject of each of the grade's reasons, which only a judge reads."""


class ActionSample(Struct, frozen=True, omit_defaults=True):
    reminded: bool
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    verdict: SampleVerdict = "unscored"
    scored_by: Literal["", "correction", "grade", "pivot", "judge"] = ""
    why: str = ""

    @property
    def message(self) -> Message:
        return Message("assistant", self.text, tool_calls=self.calls)


class SampleCounts(Struct, frozen=True):
    right: int = 0
    wrong: int = 0
    unscored: int = 0
    failed: int = 0

    @classmethod
    def of(cls, samples: Iterable[ActionSample]) -> "SampleCounts":
        return cls(**Counter(str(sample.verdict) for sample in samples))

    @property
    def scored(self) -> int:
        return self.right + self.wrong

    @property
    def rewards(self) -> list[float]:
        return [1.0] * self.right + [0.0] * self.wrong


class PivotTest(models.Model):
    """It names no label, so it holds for whoever marks that turn with that reminder."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    turn = models.IntegerField()
    reminder = models.TextField()
    right_action = StructField(RightAction)
    model = models.TextField()
    judge = models.TextField()
    """The model that read what comparison left open, if one was to."""
    judged = models.BooleanField()
    """Some verdict is the judge's."""
    temperature = models.FloatField()
    sample_count = models.IntegerField()
    """Each way."""
    with_reminder = StructField(SampleCounts)
    without_reminder = StructField(SampleCounts)
    complete = models.BooleanField()
    """Every call, to the model and to the judge, was answered."""
    caveats = StructField(tuple[str, ...])
    """How the prompt may differ from the one that the agent had."""
    samples = StructField(tuple[ActionSample, ...])
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def change(self) -> float | None:
        """What the reminder adds to the share of right samples, if both ways have scored ones."""
        told, untold = self.with_reminder, self.without_reminder
        if not (told.scored and untold.scored):
            return None
        return told.right / told.scored - untold.right / untold.scored

    @property
    def helped(self) -> bool:
        """A higher share is not enough, since it can come of fewer scored samples."""
        return (self.change or 0) > 0 and self.with_reminder.right > self.without_reminder.right

    @property
    def varies(self) -> bool:
        return bool(self.without_reminder.right and self.without_reminder.wrong)
