"""What reviewers and judges have said about a run's plan."""

from django.contrib.auth.models import User
from msgspec.structs import replace

from annotation.kinds import Body, Plan
from annotation.labels.access import labels_for
from annotation.models import Label
from memory.policies.plans import PLAN_POLICIES
from memory.settings import MemorySettings
from memory.store.models import Run


def deciding_labels(user: User, kind: type[Body], **where: object) -> dict[int, Label]:
    """By run: an adjudicator's label, else the user's, else a person's, else any; the newest."""

    def weight(label: Label) -> tuple[object, ...]:
        return label.final, label.author_id == user.pk, label.origin == "person", label.updated_at

    labels = labels_for(user).filter(kind=kind.kind, **where)
    return {label.run_id: label for label in sorted(labels, key=weight)}


def with_marked_plan(user: User, run: Run, settings: MemorySettings) -> MemorySettings:
    """For the lens: the plan that a policy protects is the one that a reviewer marked, if any."""
    if settings.policy not in PLAN_POLICIES:
        return settings
    marked = deciding_labels(user, Plan, run=run).get(run.pk)
    return replace(settings, plan_turn=marked.turn) if marked else settings
