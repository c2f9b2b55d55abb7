"""Writing labels. Every change adds a version, so nothing that a person did is lost."""

import hashlib
import uuid
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotation.kinds import Body, NoPivot, Pivot, Plan, PlanDeviation, Rejection
from annotation.labels.access import labels_for
from annotation.labels.categories import categories_of
from annotation.labels.checks import Place, check_label
from annotation.labels.review_counts import follow_labels
from annotation.models import Label, LabelVersion
from memory.errors import Conflict, Forbidden, NotFound, Refused
from memory.store.access import require_role
from memory.store.models import Role, Run, StoredEvent
from memory.transcript import LabelOrigin

CONTRADICTS = {
    Pivot.kind: NoPivot.kind,
    NoPivot.kind: Pivot.kind,
    Plan.kind: Plan.kind,
    PlanDeviation.kind: PlanDeviation.kind,
}


class StaleLabel(Conflict):
    def __init__(self, label: Label) -> None:
        super().__init__(
            "You changed this label in another tab, so this edit was not saved. "
            "Copy anything that you want to keep, then reload the page."
        )
        self.label = label


def get_label(user: User, label_id: int) -> Label:
    label = labels_for(user).select_related("run", "project").filter(pk=label_id).first()
    if label is None:
        raise NotFound(f"There is no label {label_id} that you can see.")
    return label


def place_in(
    run: Run, turn: int | None = None, event_id: int | None = None, other_id: int | None = None
) -> Place:
    """The place that a form or a request names by numbers."""
    if event_id is None:
        return Place(run, turn)
    other = None if other_id is None else _event_in(run, other_id)
    return Place.of_event(_event_in(run, event_id), other)


@transaction.atomic
def save_label(
    user: User,
    body: Body,
    place: Place,
    *,
    expected_version: int | None = None,
    from_suggestion: bool = False,
    drafted_by: str = "",
    final: bool = False,
) -> Label:
    """Create or change the user's label. A new one has the `expected_version` 0."""
    require_role(user, place.run.project, _role_to_write(final))
    check_label(body, place)
    lock_labels(place.run)
    label = _label_in_slot(body, place, "person", user, user.username, final)
    if expected_version not in (None, 0 if label.body is None else label.version):
        raise StaleLabel(label)
    if not final:  # A decision may adopt an imported label, or one whose category was removed.
        _check_category(body, label)
    if label.body is None:
        label.from_suggestion = from_suggestion
        label.drafted_by = body.model if isinstance(body, Rejection) else drafted_by

    change = uuid.uuid4()
    _write(label, msgspec.to_builtins(body), change)
    for contradicted in _contradicted_by(label):
        _write(contradicted, None, change)
    follow_labels(user, place.run)
    return label


@transaction.atomic
def save_credited_label(
    body: Body, place: Place, origin: LabelOrigin, credit: str, *, final: bool = False
) -> Label:
    """Store a model's label or an imported one. Saying the same again changes nothing."""
    check_label(body, place)
    lock_labels(place.run)
    label = _label_in_slot(body, place, origin, None, credit, final)
    _write(label, msgspec.to_builtins(body), None)
    return label


def withdraw_credited_label(label: Label) -> None:
    """For a label whose file no longer has it. The run's labels must be locked."""
    _write(label, None, None)


@transaction.atomic
def withdraw_label(user: User, label: Label) -> None:
    if label.author_id != user.pk and not label.final:
        raise Forbidden("Only its author can withdraw a label.")
    require_role(user, label.project, _role_to_write(label.final))
    lock_labels(label.run)
    label.refresh_from_db()
    _write(label, None, uuid.uuid4())
    if label.author_id != user.pk:
        # Undo is for one's own acts, so the author's must not take this one back.
        label.versions.update(change=None)
    follow_labels(user, label.run)


@transaction.atomic
def undo(user: User, run: Run) -> list[Label]:
    """Take back the user's latest change to this run's labels, and return those it touched."""
    require_role(user, run.project, Role.REVIEWER)
    lock_labels(run)
    own = LabelVersion.objects.filter(label__run=run, label__author=user, change__isnull=False)
    latest = own.order_by("pk").last()
    if latest is None:
        raise Refused("There is nothing of yours to undo in this run.")
    versions = list(own.filter(change=latest.change).select_related("label").order_by("pk"))
    for version in versions:
        require_role(user, run.project, _role_to_write(version.label.final))
        earlier = version.label.versions.filter(number=version.number - 1).first()
        if earlier and earlier.body is not None:
            version.label.drafted_by = earlier.drafted_by
        _write(version.label, earlier.body if earlier else None, None)
    own.filter(change=latest.change).update(change=None)
    follow_labels(user, run)
    return [version.label for version in versions]


def displaced_by(label: Label) -> list[tuple[Label, dict[str, Any]]]:
    """The labels that this one's latest change withdrew, each with what it had said."""
    change = label.versions.filter(number=label.version, change__isnull=False).values("change")
    withdrawals = LabelVersion.objects.filter(label__run=label.run_id, change__in=change)
    return [
        (version.label, version.label.versions.get(number=version.number - 1).body or {})
        for version in withdrawals.exclude(label=label).select_related("label").order_by("pk")
    ]


def lock_labels(run: Run) -> None:
    """Changes to one run's labels take turns, since a change can touch several of them."""
    if not Run.objects.select_for_update(no_key=True).filter(pk=run.pk).values("pk"):
        raise NotFound(f"{run} has just been deleted, with its labels.")


def _role_to_write(final: bool) -> Role:
    return Role.OWNER if final else Role.REVIEWER


def _event_in(run: Run, event_id: int) -> StoredEvent:
    event = StoredEvent.objects.filter(replay__run=run, pk=event_id).first()
    if event is None:
        raise NotFound(f"There is no event {event_id} in {run}.")
    return event


def _label_in_slot(
    body: Body, place: Place, origin: LabelOrigin, author: User | None, credit: str, final: bool
) -> Label:
    events = [event.pk for event in (place.event, place.other_event) if event]
    kind, rejected = body.kind, [body.model] if isinstance(body, Rejection) else []
    speaker = author.pk if author else credit
    slot = _slot(origin, speaker, final, kind, events or place.turn, *rejected)
    label = Label.objects.filter(run=place.run, slot=slot).first() or Label(
        project_id=place.run.project_id, run=place.run, slot=slot, kind=kind, final=final
    )
    label.origin, label.author, label.credit = origin, author, credit
    label.turn, label.event, label.other_event = place.turn, place.event, place.other_event
    return label


def slot_at(label: Label, turn: int | None) -> str:
    """The slot that a label on a run or a turn would have at this turn."""
    rejected = [label.drafted_by] if label.kind == Rejection.kind else []
    speaker = label.author_id or label.credit
    return _slot(label.origin, speaker, label.final, label.kind, turn, *rejected)


def _slot(*key: object) -> str:
    return hashlib.sha256(msgspec.json.encode(key)).hexdigest()[:32]


def _contradicted_by(label: Label) -> QuerySet[Label]:
    """The author's other labels that cannot stand beside this one."""
    own = Label.objects.filter(run=label.run, author=label.author, final=label.final)
    if label.other_event:
        return own.filter(event=label.other_event, other_event=label.event)
    contradicts = Q(kind=CONTRADICTS.get(label.kind, ""))
    if label.drafted_by:  # A person makes one decision on a model's draft.
        contradicts |= Q(drafted_by=label.drafted_by)
    return own.filter(contradicts).exclude(pk=label.pk)


def _check_category(body: Body, label: Label) -> None:
    if isinstance(body, Pivot) and body.category not in ("", (label.body or {}).get("category")):
        keys = [category.key for category in categories_of(label.project)]
        if body.category not in keys:
            raise Refused(
                f"{body.category!r} is not one of this project's categories: {', '.join(keys)}."
            )


def _write(label: Label, body: dict[str, Any] | None, change: uuid.UUID | None) -> None:
    if body == label.body:
        return
    label.body, label.updated_at = body, timezone.now()
    label.version += 1
    label.save()
    LabelVersion.objects.create(
        label=label, number=label.version, body=body, drafted_by=label.drafted_by, change=change
    )
