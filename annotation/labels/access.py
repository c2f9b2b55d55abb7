"""The access check for labels. It keeps reviewers blind to each other until they have submitted."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from annotation.models import Claim, Item, Label, Queue
from memory.store.access import within_reach
from memory.store.compiled import compiled_once
from memory.store.models import Member, Project, Role, Run
from memory.store.request_cache import once_per_request


@once_per_request
def labels_for(user: User, *, withdrawn_too: bool = False) -> QuerySet[Label]:
    """The labels that `user` may read: on an item that they owe a review, only their own."""
    labels = Label.objects.filter(within_reach(user))
    if takes_part_in_queues(user):
        # Looked up label by label, so that reading one run's labels never scans a whole queue.
        about_it = Q(event=None) | Q(event=OuterRef("event")) | Q(event=OuterRef("other_event"))
        on_owed_item = Exists(owed_items(user).filter(about_it, run=OuterRef("run")))
        labels = labels.filter(Q(author=user) | ~on_owed_item)
    return labels if withdrawn_too else labels.filter(body__isnull=False)


@once_per_request
def labels_on(user: User, run: Run) -> list[Label]:
    """Those that `user` may read, final ones first and then by turn."""
    return list(labels_for(user).filter(run=run).order_by("-final", "turn", "pk"))


@once_per_request
def has_labels(project: Project) -> bool:
    """Hidden or not. It only spares a page the queries that could find nothing."""
    return bool(_a_label(project.pk))


def labels_by(user: User) -> QuerySet[Label]:
    """One's own are never hidden. For use on runs that have passed the access check."""
    return Label.objects.filter(author=user, body__isnull=False)


def queues_reviewed_by(user: User | int) -> QuerySet[Queue]:
    """The open queues that `user` takes part in."""
    named_in = Queue.reviewers.through.objects.filter(user=user).values("queue")
    reviewer_in = Member.objects.filter(user=user, role=Role.REVIEWER).values("project")
    takes_part = Q(pk__in=named_in) | Q(all_reviewers=True, project__in=reviewer_in)
    return Queue.objects.filter(takes_part, closed=False)


def takes_part_in_queues(user: User) -> bool:
    """If not, nothing is hidden from them."""
    return bool(_queue_ids(user))


def owed_items(user: User) -> QuerySet[Item]:
    """The items that could still come to `user`. A skipped one can, so skipping shows nothing."""
    if not (queues := _queue_ids(user)):
        return Item.objects.none()
    submitted = Claim.objects.filter(item=OuterRef("pk"), user=user, state=Claim.State.SUBMITTED)
    items = Item.objects.filter(queue__in=queues)
    return items.filter(~Exists(submitted), reviews__lt=F("queue__reviews_per_item"))


def owed_count(user: User, project: Project) -> int:
    """On how many items labels are hidden, so that totals and exports can say they are partial."""
    return owed_items(user).filter(queue__project=project).count()


def is_blind(user: User, run: Run) -> bool:
    """Whether others' labels on this run, or on one of its recalls, are hidden from `user`."""
    return takes_part_in_queues(user) and owed_items(user).filter(run=run).exists()


def items_hiding_suggestions(user: User) -> QuerySet[Item]:
    return owed_items(user).filter(queue__hide_suggestions=True)


def suggestions_hidden(user: User, run: Run) -> bool:
    return takes_part_in_queues(user) and items_hiding_suggestions(user).filter(run=run).exists()


@once_per_request
def _queue_ids(user: User) -> tuple[int, ...]:
    return tuple(pk for (pk,) in _queues(user.pk))


@compiled_once
def _queues(user: int) -> QuerySet[Queue, Any]:
    return queues_reviewed_by(user).values_list("pk")


@compiled_once
def _a_label(project: int) -> QuerySet[Label, Any]:
    return Label.objects.filter(project=project).values_list("pk")[:1]
