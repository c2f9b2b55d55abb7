"""Making queues, and changing them."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.labels.access import queues_reviewed_by
from annotation.labels.review_counts import give_up
from annotation.models import Claim, Item, Queue
from annotation.queues.subjects import Subject
from memory.errors import Refused
from memory.store.access import has_role, require_role
from memory.store.models import Project, Role

MAX_ITEMS = 20_000
MAX_REVIEWS = 20
MAX_CLAIM_MINUTES = 7 * 24 * 60


def possible_reviewers(user: User, project: Project) -> QuerySet[User]:
    """`user` is among them because the local owner needs no membership."""
    members = project.members.filter(role__in=Role.REVIEWER.and_above).values("user")
    named = Queue.reviewers.through.objects.filter(queue__project=project).values("user")
    people = Q(pk__in=members) | Q(pk=user.pk) | Q(pk__in=named, is_superuser=True)
    return User.objects.filter(people).order_by("username")


@transaction.atomic
def create_queue(
    user: User,
    project: Project,
    subjects: Sequence[Subject],
    reviewers: Sequence[User] = (),
    **fields: Any,
) -> Queue:
    require_role(user, project, Role.OWNER)
    queue = Queue(project=project, **fields)
    if not subjects:
        way = ", or replay on a smaller budget" if queue.kind == Queue.Kind.RECALLS else ""
        raise Refused(f"There are no {queue.kind} to put in the queue. Widen the filter{way}.")
    if len(subjects) > MAX_ITEMS:
        raise Refused(
            f"A queue holds at most {MAX_ITEMS:,} items, and these are {len(subjects):,}. "
            "Narrow the filter, or take a sample."
        )
    queue.save()
    _name_reviewers(queue, reviewers)
    items = (Item(queue=queue, **subject._asdict()) for subject in subjects)
    Item.objects.bulk_create(items, batch_size=1_000)
    return queue


@transaction.atomic
def change_queue(
    user: User, queue: Queue, reviewers: Sequence[User] | None = None, **fields: Any
) -> None:
    require_role(user, queue.project, Role.OWNER)
    Queue.objects.filter(pk=queue.pk).update(**fields)
    queue.refresh_from_db()
    if reviewers is not None:
        _name_reviewers(queue, reviewers)
    for holder in User.objects.filter(pk__in=_held().filter(item__queue=queue).values("user")):
        _release(holder)


def delete_queue(user: User, queue: Queue) -> None:
    """The labels that were made in it stay."""
    require_role(user, queue.project, Role.OWNER)
    queue.delete()


def follow_role(user: User, project: Project) -> None:
    """Free what a new role, or none, keeps somebody from reviewing. What they submitted counts."""
    if not has_role(user, project, Role.REVIEWER):
        Queue.reviewers.through.objects.filter(queue__project=project, user=user).delete()
    _release(user)


def _release(user: User) -> None:
    give_up(_held().filter(user=user).exclude(item__queue__in=queues_reviewed_by(user)))


def _held() -> QuerySet[Claim]:
    return Claim.objects.filter(state=Claim.State.HELD)


def _name_reviewers(queue: Queue, reviewers: Sequence[User]) -> None:
    if not reviewers and not queue.all_reviewers:
        raise Refused("Nobody would review this queue. Choose at least one person.")
    for reviewer in reviewers:
        if not has_role(reviewer, queue.project, Role.REVIEWER):
            raise Refused(f"{reviewer} cannot review in {queue.project}. Give them the role first.")
    queue.reviewers.set(reviewers)
