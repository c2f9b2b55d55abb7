"""How far queues have come. These count reviews, and say nothing of what is in them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Least

from annotation.labels.access import owed_items
from annotation.models import Claim, Item, Queue
from memory.store.models import Role

WANTED = F("queue__reviews_per_item")
GIVEN = Least("reviews", WANTED)
"""An item's reviews. Any that it got before its queue asked for fewer are no progress."""


class QueueProgress(NamedTuple):
    items: int = 0
    finished: int = 0
    """Items that have all their reviews."""
    reviews: int = 0
    reviews_wanted: int = 0
    mine: int = 0
    """Reviews that the reader has submitted."""
    owed: int = 0
    """Items that could still come to the reader."""


class ReviewerProgress(NamedTuple):
    """One person's part in a queue."""

    name: str
    takes_part: bool
    submitted: int
    skipped: int


def progress_of(user: User, queues: Sequence[Queue]) -> dict[int, QueueProgress]:
    """By the queue's id."""
    totals = (
        Item.objects.filter(queue__in=queues)
        .values_list("queue")
        .annotate(
            count=Count("pk"),
            finished=Count("pk", filter=Q(reviews__gte=WANTED)),
            given=Sum(GIVEN),
            wanted=Sum(WANTED),
        )
    )
    submitted = Claim.objects.filter(user=user, item__queue__in=queues, state=Claim.State.SUBMITTED)
    mine = dict(submitted.values_list("item__queue").annotate(Count("pk")))
    owed = dict(
        owed_items(user).filter(queue__in=queues).values_list("queue").annotate(Count("pk"))
    )
    return {queue.pk: QueueProgress() for queue in queues} | {
        queue: QueueProgress(count, finished, given, wanted, mine.get(queue, 0), owed.get(queue, 0))
        for queue, count, finished, given, wanted in totals
    }


def people_in(queue: Queue) -> QuerySet[User]:
    """Those who take part now."""
    people = Q(pk__in=queue.reviewers.values("pk"))
    if queue.all_reviewers:
        people |= Q(pk__in=queue.project.members.filter(role=Role.REVIEWER).values("user"))
    return User.objects.filter(people)


def items_short_of_people(queue: Queue) -> int:
    """How many would still lack a review if everybody who takes part gave theirs."""
    people = people_in(queue)
    by_them = Q(claims__state=Claim.State.SUBMITTED, claims__user__in=people)
    items = queue.items.annotate(by_others=F("reviews") - Count("claims", filter=by_them))
    return items.filter(by_others__lt=queue.reviews_per_item - people.count()).count()


def shares_of(queue: Queue) -> list[ReviewerProgress]:
    """For everyone who takes part, or once did."""
    names = set(people_in(queue).values_list("username", flat=True))
    claims = Claim.objects.filter(item__queue=queue).exclude(state=Claim.State.HELD)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for name, state, count in claims.values_list("user__username", "state").annotate(Count("pk")):
        counts[name][state] = count
    states = (Claim.State.SUBMITTED, Claim.State.SKIPPED)
    return [
        ReviewerProgress(name, name in names, *(counts[name].get(state, 0) for state in states))
        for name in sorted(names | counts.keys())
    ]
