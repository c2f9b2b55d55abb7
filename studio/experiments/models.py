"""Experiments, and the rollouts and trees that they have finished."""

from collections.abc import Iterable

from django.conf import settings
from django.db import models
from django.utils import timezone

from annotation.models import Label
from memory.rollouts.design import Design
from memory.rollouts.presets import PRESETS
from memory.rollouts.results import Result
from memory.rollouts.rewards import Path
from memory.rollouts.trees import Node
from memory.store.fields import StructField
from memory.store.models import Project, Run
from studio.jobs.models import Job


class Experiment(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="experiments")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    design = StructField(Design)
    tasks = StructField(tuple[str, ...], default=tuple)
    """Chosen by its first job, so that going on later adds no others."""
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    """The latest. Each new one does what the ones before it left undone."""

    pivot = models.ForeignKey(Label, models.CASCADE, null=True, related_name="+")
    """Makes it a test of that pivot: its rollouts branch from the label's run and turn."""
    reminder = models.TextField(default="")
    """The pivot's reminder as it was tested. The label may have changed since."""

    def __str__(self) -> str:
        return f"Experiment {self.pk}: {self.title}"

    @property
    def title(self) -> str:
        if self.pivot_id:
            return "Branch test"
        preset = PRESETS.get(self.design.preset)
        return preset.title if preset else ", ".join(arm.name for arm in self.design.arms)

    @property
    def grows_trees(self) -> bool:
        return bool(self.design.tree and not self.pivot_id)

    @property
    def planned(self) -> int:
        """How many attempts it makes in all. A tree counts as one."""
        design = self.design
        return len(design.arms) * (len(self.tasks) or design.tasks) * design.attempts


class StoredTree(models.Model):
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="trees")
    task = models.CharField(max_length=200)
    attempt = models.IntegerField()
    engine = models.TextField()
    """What wrote the sibling recalls."""
    failed_samples = models.IntegerField()
    nodes = StructField(tuple[Node, ...])

    def is_whole(self, leaves: Iterable[Path]) -> bool:
        """False once one of its runs has been deleted."""
        paths = {(), *(node.path for node in self.nodes)}
        return set(leaves) == paths - {path[:-1] for path in paths if path}


class StoredRollout(models.Model):
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="rollouts")
    run = models.OneToOneField(Run, models.CASCADE, related_name="rollout")
    arm = models.CharField(max_length=60)
    task = models.CharField(max_length=200)
    attempt = models.IntegerField()
    tree = models.ForeignKey(StoredTree, models.CASCADE, null=True, related_name="leaves")
    path = StructField(Path, default=tuple)
    """Its place in the tree."""
    result = StructField(Result)

    class Meta:
        indexes = [models.Index(fields=["experiment", "task"])]

    @property
    def reward(self) -> float:
        return self.result.regraded(self.run.outcome).reward


class DeletedAttempt(models.Model):
    """An attempt that lost a run to a deletion. It was finished, and is never made again."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="deleted_attempts")
    arm = models.CharField(max_length=60)
    task = models.CharField(max_length=200)
    attempt = models.IntegerField()
