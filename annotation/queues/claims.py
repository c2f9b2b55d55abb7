"""Handing out items. Every change locks its queue, so no item gets more reviews than it asks."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Exists, F, Min, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.door import owed_items, queues_reviewed_by
from annotation.kinds import NoPivot, Pivot, Rating
from annotation.models import Claim, Item, Label, Queue
from memory.errors import Conflict, Forbidden, NotFound, Refused
from memory.store.access import require_role
from memory.store.models import Role, Run

Standing = Literal["ready", "held", "skipped", "waiting", "done"]


class Next(NamedTuple):
    """What a queue has for one reviewer.

    `ready`: an item. `held`: others hold all that is left for them. `skipped`: only what they
    skipped is left. `waiting`: they have done their part, and others have not. `done`: every item
    has all its reviews.
    """

    state: Standing
    item: Item | None = None
    until: datetime | None = None
    """When the reviewer's claim expires, or for `held` the first of the others' claims."""


def live_claims() -> QuerySet[Claim]:
    return Claim.objects.filter(state=Claim.State.HELD, until__gt=timezone.now())


def look_ahead(user: User, queue: Queue) -> Next:
    """What `claim_next` would answer, without taking anything."""
    owed = owed_items(user).filter(queue=queue).order_by("pk")
    own = Claim.objects.filter(item=OuterRef("pk"), user=user)
    wanted = owed.exclude(Exists(own.filter(state=Claim.State.SKIPPED)))
    free = _with_room(wanted, user, queue)
    held = Claim.objects.filter(user=user, state=Claim.State.HELD)
    begun = free.filter(pk__in=held.values("item"))
    if item := begun.first() or free.first():
        return Next("ready", item)
    if until := live_claims().filter(item__in=wanted).aggregate(first=Min("until"))["first"]:
        return Next("held", until=until)
    if owed.exists():
        return Next("skipped")
    unfinished = queue.items.filter(reviews__lt=queue.reviews_per_item)
    return Next("waiting" if unfinished.exists() else "done")


@transaction.atomic
def claim_next(user: User, queue: Queue) -> Next:
    """Hold the next item for `user`. Asking again gives the same one, for longer."""
    _enter(user, queue)
    found = look_ahead(user, queue)
    if found.item is None:
        return found
    until = timezone.now() + timedelta(minutes=queue.claim_minutes)
    _record(user, found.item, Claim.State.HELD, until)
    return found._replace(until=until)


@transaction.atomic
def submit(user: User, item: Item) -> None:
    """Count the user's review. A claim that has expired will do, if nobody took its place."""
    _enter(user, item.queue)
    if _has_submitted(user, item):
        return
    if not _with_room(Item.objects.filter(pk=item.pk), user, item.queue).exists():
        raise Conflict(
            "Others have taken this item, since you did not hold it or your claim expired. "
            "Your labels are kept. Go on to the next item."
        )
    if not _is_labelled(user, item):
        raise Refused(
            "You have not rated this recall yet. Give its three ratings, or skip it."
            if item.event_id
            else "This run needs your verdict. Mark a pivot, say there is none, or skip it."
        )
    _count(user, item)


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
        row, is_labelled = Item.objects.filter(pk=item.pk), _is_labelled(user, item)
        if counts and not is_labelled:
            give_up(Claim.objects.filter(pk=claim.pk))
            row.update(reviews=F("reviews") - 1)
        elif is_labelled and not counts and _with_room(row, user, item.queue).exists():
            _count(user, item)


def give_up(claims: QuerySet[Claim]) -> None:
    """One that was ever submitted stays, expired, since agreement needs to know when."""
    claims.filter(first_submitted_at=None).delete()
    claims.update(state=Claim.State.HELD, until=timezone.now())


@transaction.atomic
def skip(user: User, item: Item) -> None:
    """Leave the item to others."""
    _enter(user, item.queue)
    if not _has_submitted(user, item):
        _record(user, item, Claim.State.SKIPPED, timezone.now())


@transaction.atomic
def take_back_skips(user: User, queue: Queue) -> None:
    _enter(user, queue)
    give_up(Claim.objects.filter(user=user, item__queue=queue, state=Claim.State.SKIPPED))


def _enter(user: User, queue: Queue) -> None:
    require_role(user, queue.project, Role.REVIEWER)
    try:
        queue.refresh_from_db(from_queryset=Queue.objects.select_for_update(no_key=True))
    except Queue.DoesNotExist as error:
        raise NotFound(f"The queue {queue} was deleted. Your labels are kept.") from error
    if queue.closed:
        raise Refused(f"The queue {queue} is closed. An owner can open it again.")
    if not queues_reviewed_by(user).filter(pk=queue.pk).exists():
        raise Forbidden(f"You are not among the reviewers of {queue}. An owner can add you.")


def _with_room(items: QuerySet[Item], user: User, queue: Queue) -> QuerySet[Item]:
    others = live_claims().filter(item=OuterRef("pk")).exclude(user=user)
    held = Subquery(others.values("item").annotate(count=Count("pk")).values("count"))
    taken = items.alias(taken=F("reviews") + Coalesce(held, 0))
    return taken.filter(taken__lt=queue.reviews_per_item)


def _has_submitted(user: User, item: Item) -> bool:
    return item.claims.filter(user=user, state=Claim.State.SUBMITTED).exists()


def _is_labelled(user: User, item: Item) -> bool:
    own = Label.objects.filter(author=user, run=item.run_id, final=False, body__isnull=False)
    kinds = (Rating.kind,) if item.event_id else (Pivot.kind, NoPivot.kind)
    return own.filter(event=item.event_id, kind__in=kinds).exists()


def _count(user: User, item: Item) -> None:
    now = timezone.now()
    _record(user, item, Claim.State.SUBMITTED, now)
    item.claims.filter(user=user, first_submitted_at=None).update(first_submitted_at=now)
    Item.objects.filter(pk=item.pk).update(reviews=F("reviews") + 1)


def _record(user: User, item: Item, state: Claim.State, until: datetime) -> None:
    Claim.objects.update_or_create(item=item, user=user, defaults={"state": state, "until": until})
