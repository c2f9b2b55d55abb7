"""The pivots that stand, and where in their runs they are."""

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, Greatest

from annotation.kinds import NoPivot, Pivot, Rejection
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


def is_rejected() -> Q:
    """A condition on labels: it is a draft, and a person has rejected it.

    Whoever may read a draft may read its rejections, so they need no access check of their own.
    """
    rejections = Label.objects.filter(kind=Rejection.kind, origin="person", body__isnull=False)
    of_it = rejections.filter(
        run=OuterRef("run"), drafted_by=OuterRef("credit"), turn=Coalesce(OuterRef("turn"), 0)
    )
    return Q(Exists(of_it), origin="model")


def standing_pivots(labels: QuerySet[Label]) -> QuerySet[Label]:
    """Without rejected drafts. An adjudicator's verdict stands for those that it settled.

    `labels` have passed the access check.
    """
    settled = labels.filter(run=OuterRef("run"), final=True, kind__in=(Pivot.kind, NoPivot.kind))
    # A final label is overruled by none. Said inside the EXISTS, that lets PostgreSQL join.
    overruled = Exists(settled.filter(final__gt=OuterRef("final")))
    return labels.filter(~overruled, kind=Pivot.kind).exclude(is_rejected())
