"""Which labels are a queue's own, since a run can be in many queues and be labelled outside all."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.kinds import NoPivot, Pivot, Rating
from annotation.models import Claim, Label, Queue
from annotation.queues.progress import people_in


def labels_of(queue: Queue, labels: QuerySet[Label]) -> QuerySet[Label]:
    """Those of `labels` that say what the queue asks: verdicts on its runs, or ratings of its
    recalls. A reviewer's must have been submitted here, or be on its way here."""
    if queue.kind == Queue.Kind.RECALLS:
        subject, asked = "event", labels.filter(kind=Rating.kind)
        claims = Claim.objects.filter(item__event=OuterRef("event"))
    else:
        subject, asked = "run", labels.filter(kind__in=(Pivot.kind, NoPivot.kind))
        claims = Claim.objects.filter(item__run=OuterRef("run"), item__event=None)
    submitted = claims.filter(user=OuterRef("author"), state=Claim.State.SUBMITTED)
    unfinished = queue.items.filter(reviews__lt=queue.reviews_per_item)
    on_its_way = Q(
        ~Exists(submitted),
        author__in=people_in(queue),
        **{f"{subject}__in": unfinished.values(subject)},
    )
    by_no_reviewer = Q(final=True) | ~Q(origin="person")
    return asked.filter(
        by_no_reviewer | Exists(submitted.filter(item__queue=queue)) | on_its_way,
        **{f"{subject}__in": queue.items.values(subject)},
    )
