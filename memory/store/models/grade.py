"""The reasons for a run's grade."""

from django.db import models

from memory.grades.grade import Reason
from memory.store.fields import StructField
from memory.store.models.run import Run


class StoredReason(models.Model):
    """Ids give the order within a run, the most telling first. A success has no reasons."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="reasons")
    kind = models.CharField(max_length=20)
    subject = models.TextField()
    group = models.TextField()
    reason = StructField(Reason)
