"""Handing out items. Every change locks its queue, so no item gets more reviews than it asks."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, Min, OuterRef
from django.utils import timezone

from annotation.labels.access import owed_items, queues_reviewed_by
from annotation.labels.review_counts import (
    _record,
    count_review,
    give_up,
    is_reviewed,
    live_claims,
    with_room,
)
from annotation.models import Claim, Item, Queue
from memory.errors import Conflict, Forbidden, NotFound, Refused
from memory.store.access import require_role
from memory.store.models import Role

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


def look_ahead(user: User, queue: Queue) -> Next:
    """What `claim_next` would answer, without taking anything."""
    owed = owed_items(user).filter(queue=queue).order_by("pk")
    own = Claim.objects.filter(item=OuterRef("pk"), user=user)
    wanted = owed.exclude(Exists(own.filter(state=Claim.State.SKIPPED)))
    free = with_room(wanted, user, queue)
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
    if not with_room(Item.objects.filter(pk=item.pk), user, item.queue).exists():
        raise Conflict(
            "Others have taken this item, since you did not hold it or your claim expired. "
            "Your labels are kept. Go on to the next item."
        )
    if not is_reviewed(user, item):
        raise Refused(
            "You have not rated this recall yet. Give its three ratings, or skip it."
            if item.event_id
            else "This run needs your verdict. Mark a pivot, say there is none, or skip it."
        )
    count_review(user, item)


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


def _has_submitted(user: User, item: Item) -> bool:
    return item.claims.filter(user=user, state=Claim.State.SUBMITTED).exists()
