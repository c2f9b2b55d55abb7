"""Keeping a queue's count of reviews in step with the labels behind them."""

from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import Count, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.kinds import NoPivot, Pivot, Rating
from annotation.models import Claim, Item, Label, Queue
from memory.store.models import Run


def follow_labels(user: User, run: Run) -> None:
    """After a change to the user's labels: a submitted review counts only while its label stands.

    With a new label it counts again, unless somebody else has taken its place.
    """
    queues = Queue.objects.filter(pk__in=Item.objects.filter(run=run).values("queue"))
    if not queues.select_for_update(no_key=True).order_by("pk").values("pk"):
        return
    once_submitted = Claim.objects.filter(user=user, first_submitted_at__isnull=False)
    for claim in once_submitted.filter(item__run=run).select_related("item__queue"):
        item, counts = claim.item, claim.state == Claim.State.SUBMITTED
        row, is_labelled = Item.objects.filter(pk=item.pk), is_reviewed(user, item)
        if counts and not is_labelled:
            give_up(Claim.objects.filter(pk=claim.pk))
            row.update(reviews=F("reviews") - 1)
        elif is_labelled and not counts and with_room(row, user, item.queue).exists():
            count_review(user, item)


def give_up(claims: QuerySet[Claim]) -> None:
    """One that was ever submitted stays, expired, since agreement needs to know when."""
    claims.filter(first_submitted_at=None).delete()
    claims.update(state=Claim.State.HELD, until=timezone.now())


def count_review(user: User, item: Item) -> None:
    now = timezone.now()
    _record(user, item, Claim.State.SUBMITTED, now)
    item.claims.filter(user=user, first_submitted_at=None).update(first_submitted_at=now)
    Item.objects.filter(pk=item.pk).update(reviews=F("reviews") + 1)


def is_reviewed(user: User, item: Item) -> bool:
    own = Label.objects.filter(author=user, run=item.run_id, final=False, body__isnull=False)
    kinds = (Rating.kind,) if item.event_id else (Pivot.kind, NoPivot.kind)
    return own.filter(event=item.event_id, kind__in=kinds).exists()


def with_room(items: QuerySet[Item], user: User, queue: Queue) -> QuerySet[Item]:
    others = live_claims().filter(item=OuterRef("pk")).exclude(user=user)
    held = Subquery(others.values("item").annotate(count=Count("pk")).values("count"))
    taken = items.alias(taken=F("reviews") + Coalesce(held, 0))
    return taken.filter(taken__lt=queue.reviews_per_item)


def live_claims() -> QuerySet[Claim]:
    return Claim.objects.filter(state=Claim.State.HELD, until__gt=timezone.now())


def _record(user: User, item: Item, state: Claim.State, until: datetime) -> None:
    Claim.objects.update_or_create(item=item, user=user, defaults={"state": state, "until": until})
