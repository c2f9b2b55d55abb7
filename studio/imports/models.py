"""Live traces. Their spans are kept, as a late one can change how the earlier ones read."""

from django.db import models

from memory.formats.traces.spans import Span
from memory.store.fields import StructField
from memory.store.models import Project, Run


class Trace(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="traces")
    trace_id = models.CharField(max_length=32)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    size = models.BigIntegerField(default=0)
    """The bytes of all its spans."""
    has_ended = models.BooleanField(default=False)
    """Its root span has arrived. Spans are sent when they end, and the root ends last."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "trace_id"], name="one_trace")]


class StoredSpan(models.Model):
    trace = models.ForeignKey(Trace, models.CASCADE, db_index=False, related_name="spans")
    span_id = models.CharField(max_length=16)
    span = StructField(Span)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace", "span_id"], name="one_span")]
