"""What reviewers and judges have said about a run's plan."""

from functools import partial

from django.contrib.auth.models import User
from msgspec.structs import replace

from annotation.kinds import Body, Plan
from annotation.labels.access import labels_for, labels_on
from annotation.models import Label
from memory.policies.plans import PLAN_POLICIES
from memory.settings import MemorySettings
from memory.store.models import Run


def deciding_labels(user: User, kind: type[Body], **where: object) -> dict[int, Label]:
    """By run."""
    labels = labels_for(user).filter(kind=kind.kind, **where)
    return {label.run_id: label for label in sorted(labels, key=partial(_weight, user))}


def deciding_label(user: User, kind: type[Body], run: Run) -> Label | None:
    labels = (label for label in labels_on(user, run) if label.kind == kind.kind)
    return max(labels, key=partial(_weight, user), default=None)


def with_marked_plan(user: User, run: Run, settings: MemorySettings) -> MemorySettings:
    """For the lens: the plan that a policy protects is the one that a reviewer marked, if any."""
    if settings.policy not in PLAN_POLICIES:
        return settings
    marked = deciding_label(user, Plan, run)
    return replace(settings, plan_turn=marked.turn) if marked else settings


def _weight(user: User, label: Label) -> tuple[object, ...]:
    """An adjudicator's label, else the user's, else a person's, else any; the newest."""
    is_own, is_persons = label.author_id == user.pk, label.origin == "person"
    return label.final, is_own, is_persons, label.updated_at, label.pk
