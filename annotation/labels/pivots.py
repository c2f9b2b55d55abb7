"""The pivots that stand, and where in their runs they are."""

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Greatest

from annotation.kinds import NoPivot, Pivot
from annotation.models import Label
from memory.store.models import StoredTurn
from memory.store.models.run import TURN_BITS

POSITIONS = ("0-20", "20-40", "40-60", "60-80", "80-100")
"""The fifths of a run, in per cent of its turns."""

POSITION = Greatest(F("turn") * len(POSITIONS) - 1, Value(0)) / Greatest(
    "run__turn_count", Value(1)
)
"""A label's index in `POSITIONS`."""

TOOL = Subquery(
    StoredTurn.objects.filter(pk=OuterRef("run") * 2**TURN_BITS + OuterRef("turn")).values("tool")
)
"""The first tool that a label's turn calls, or an empty string."""


def standing_pivots(labels: QuerySet[Label]) -> QuerySet[Label]:
    """`labels` come through the door. An adjudicator's verdict stands for those that it settled."""
    settled = labels.filter(run=OuterRef("run"), final=True, kind__in=(Pivot.kind, NoPivot.kind))
    # A final label is overruled by none. Said inside the EXISTS, that lets PostgreSQL join.
    return labels.filter(~Exists(settled.filter(final__gt=OuterRef("final"))), kind=Pivot.kind)
