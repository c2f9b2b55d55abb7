"""Measurements of plan decay, and each run's part in them."""

from django.db import models
from django.utils import timezone

from memory.plans.measuring import Options, Summary
from memory.plans.pairing import Pairing
from memory.plans.probe import Probe
from memory.store.fields import StructField
from memory.store.models import Project, Run
from studio.jobs.models import Job


class PlanMeasurement(models.Model):
    """It is stored whole when its job ends, and never changes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="plan_measurements")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    model = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    options = StructField(Options)
    summary = StructField(Summary)
    probe = StructField(Probe, null=True)


class PairedRun(models.Model):
    measurement = models.ForeignKey(PlanMeasurement, models.CASCADE, related_name="paired_runs")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    plan_turn = models.IntegerField()
    plan_was_marked = models.BooleanField()
    alarm_step = models.IntegerField(null=True)
    signal = StructField(dict[int, float])
    """By step, averaged over layers. A copy from `pairing`, which is too large for the run page."""
    pairing = StructField(Pairing)

    @property
    def alarm_turn(self) -> int | None:
        return self.alarm_step and self.plan_turn + self.alarm_step
