"""Making queues, finding them, and changing them."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.door import queues_reviewed_by
from annotation.models import Claim, Item, Queue
from memory.errors import NotFound, Refused
from memory.store.access import has_role, projects_for, require_role
from memory.store.models import Project, Replay, Role, Run, StoredEvent
from memory.store.replays import newest_ids

MAX_ITEMS = 20_000
MAX_REVIEWS = 20
MAX_CLAIM_MINUTES = 7 * 24 * 60


class Subject(NamedTuple):
    """What an item is about."""

    run_id: int
    event_id: int | None = None


def queues_for(user: User) -> QuerySet[Queue]:
    return Queue.objects.filter(project__in=projects_for(user))


def get_queue(user: User, queue_id: int, role: Role = Role.VIEWER) -> Queue:
    queue = queues_for(user).select_related("project").filter(pk=queue_id).first()
    if queue is None:
        raise NotFound(f"There is no queue {queue_id} in any project that you are a member of.")
    require_role(user, queue.project, role)
    return queue


def get_item(user: User, item_id: int, role: Role = Role.VIEWER) -> Item:
    items = Item.objects.filter(queue__in=queues_for(user)).select_related("queue__project")
    item = items.filter(pk=item_id).first()
    if item is None:
        raise NotFound(f"There is no item {item_id} in any project that you are a member of.")
    require_role(user, item.queue.project, role)
    return item


def possible_reviewers(user: User, project: Project) -> QuerySet[User]:
    """`user` is among them because the local owner needs no membership."""
    members = project.members.filter(role__in=Role.REVIEWER.and_above).values("user")
    named = Queue.reviewers.through.objects.filter(queue__project=project).values("user")
    people = Q(pk__in=members) | Q(pk=user.pk) | Q(pk__in=named, is_superuser=True)
    return User.objects.filter(people).order_by("username")


def recalls_of(runs: QuerySet[Run]) -> QuerySet[StoredEvent]:
    """The recalls of each run's newest replay, and those that its agent really had."""
    replays = Replay.objects.filter(run__in=runs.values("pk"))
    shown = replays.filter(Q(pk__in=newest_ids(replays)) | Q(origin="recorded"))
    return StoredEvent.objects.filter(replay__in=shown, kind="recall")


def subjects_of(runs: QuerySet[Run], kind: str, sample: int | None = None) -> list[Subject]:
    """The runs or their recalls, in the order of `runs`; or a random `sample` of them."""
    subjects = [Subject(run_id) for run_id in runs.values_list("pk", flat=True)]
    if kind == Queue.Kind.RECALLS:
        order = {subject.run_id: position for position, subject in enumerate(subjects)}
        recalls = recalls_of(runs).order_by("turn", "pk").values_list("replay__run", "pk")
        subjects = sorted(map(Subject._make, recalls), key=lambda s: order.get(s.run_id, 0))
    if sample and sample < len(subjects):
        return [subjects[index] for index in sorted(random.sample(range(len(subjects)), sample))]
    return subjects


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
    _held().filter(user=user).exclude(item__queue__in=queues_reviewed_by(user)).delete()


def _held() -> QuerySet[Claim]:
    return Claim.objects.filter(state=Claim.State.HELD)


def _name_reviewers(queue: Queue, reviewers: Sequence[User]) -> None:
    if not reviewers and not queue.all_reviewers:
        raise Refused("Nobody would review this queue. Choose at least one person.")
    for reviewer in reviewers:
        if not has_role(reviewer, queue.project, Role.REVIEWER):
            raise Refused(f"{reviewer} cannot review in {queue.project}. Give them the role first.")
    queue.reviewers.set(reviewers)
