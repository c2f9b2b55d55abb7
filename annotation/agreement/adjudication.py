"""Finding what reviewers disagree on, and settling it with a final label beside theirs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from annotation.kinds import CRITERIA, Body, CueVerdict, NoPivot, Pivot, Rating, ReminderVerdict
from annotation.labels.access import labels_for, owed_items
from annotation.labels.checks import Place
from annotation.labels.saving import lock_labels, save_label, withdraw_label
from annotation.models import Label
from memory.errors import Conflict, Forbidden
from memory.store.access import require_role
from memory.store.models import Role, Run, StoredEvent

KINDS = (Pivot.kind, NoPivot.kind, Rating.kind, CueVerdict.kind, ReminderVerdict.kind)
RATING_GAP = 3
"""Ratings this many points apart, on any scale, are a disagreement."""


class Case(NamedTuple):
    """Everything that was said of one run's pivot, or of one of its events."""

    run_id: int
    event_id: int | None
    opinions: list[Label]
    finals: list[Label]

    @property
    def key(self) -> tuple[int, int]:
        return self.run_id, self.event_id or 0

    @property
    def subject(self) -> str:
        kind = self.opinions[0].kind
        return "recall" if kind == Rating.kind else kind.removesuffix("_verdict")

    @property
    def stamp(self) -> str:
        """Changes whenever the decision does."""
        return " ".join(f"{label.pk}.{label.version}" for label in self.finals)

    @property
    def by_speaker(self) -> list[list[Label]]:
        """People first, and each one's labels in the order of their turns."""
        said = defaultdict(list)
        for label in sorted(self.opinions, key=lambda label: label.turn or 0):
            said[label.origin != "person", label.origin, label.credit].append(label)
        return [said[speaker] for speaker in sorted(said)]

    @property
    def disagreement(self) -> str:
        """What the people disagree on or, where none has spoken, the imported sources."""
        firsts = [labels[0] for labels in self.by_speaker if labels[0].origin != "model"]
        sides = [label for label in firsts if label.origin == firsts[0].origin]
        return _difference(sides) if len(sides) > 1 else ""


def cases_in(labels: QuerySet[Label]) -> list[Case]:
    """In the order of their runs. `labels` have passed the access check."""
    cases: dict[tuple[int, int | None], Case] = {}
    for label in labels.filter(kind__in=KINDS, body__isnull=False).order_by("pk"):
        about = (label.run_id, label.event_id)
        case = cases.setdefault(about, Case(*about, [], []))
        (case.finals if label.final else case.opinions).append(label)
    return sorted(cases.values(), key=lambda case: case.key)


def disputes_in(labels: QuerySet[Label]) -> list[Case]:
    return [case for case in cases_in(labels) if case.disagreement]


def case_of(user: User, run: Run, event: StoredEvent | None) -> Case:
    require_role(user, run.project, Role.OWNER)
    owed = owed_items(user).filter(run=run)
    if (owed.filter(event=None) | owed.filter(event=event)).exists():
        raise Forbidden("You still owe a review of this. Submit it in its queue, then adjudicate.")
    found = cases_in(labels_for(user).filter(run=run, event=event))
    return found[0] if found else Case(run.pk, event.pk if event else None, [], [])


@transaction.atomic
def settle(user: User, body: Body, place: Place, stamp: str | None = None) -> Label:
    """Make this the case's one final label. `stamp` is that of the case as the user saw it."""
    earlier = _locked_case(user, place.run, place.event, stamp).finals
    label = save_label(user, body, place, final=True)
    _withdraw(user, [final for final in earlier if final.pk != label.pk])
    return label


@transaction.atomic
def reopen(user: User, run: Run, event: StoredEvent | None, stamp: str | None = None) -> None:
    _withdraw(user, _locked_case(user, run, event, stamp).finals)


def _locked_case(user: User, run: Run, event: StoredEvent | None, stamp: str | None) -> Case:
    lock_labels(run)
    case = case_of(user, run, event)
    if stamp not in (None, case.stamp):
        raise Conflict(
            "The decision on this changed after you opened the page, so yours was not saved. "
            "Check it against what is there now, then decide again."
        )
    return case


def _withdraw(user: User, finals: Sequence[Label]) -> None:
    for final in finals:
        withdraw_label(user, final)


def _difference(sides: Sequence[Label]) -> str:
    bodies = [label.body or {} for label in sides]
    if sides[0].kind == Rating.kind:
        scales = {name: [body[name] for body in bodies] for name in CRITERIA}
        return ", ".join(name for name, s in scales.items() if max(s) - min(s) >= RATING_GAP)
    if sides[0].event_id:
        return "verdict" if len({body["verdict"] for body in bodies}) > 1 else ""
    if len({label.turn for label in sides}) > 1:
        return "pivot"
    return "category" if len({body.get("category", "") for body in bodies} - {""}) > 1 else ""
