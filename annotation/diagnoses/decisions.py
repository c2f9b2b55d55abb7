"""What a person decides of a draft. Accepting makes it their label, with the model as drafter.

Rejecting is saving a `Rejection`. Either takes the place of the other, and can be undone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from msgspec.structs import replace

from annotation.diagnoses.drafts import VERDICTS, drafts_among, is_draft
from annotation.kinds import Body, Pivot, Rejection
from annotation.labels.categories import categories_of
from annotation.labels.checks import Place
from annotation.labels.pivots import is_rejected
from annotation.labels.saving import lock_labels, save_label
from annotation.models import Label
from memory.errors import Conflict, Refused
from memory.store.access import require_role
from memory.store.models import Role


class DecidedDraft(NamedTuple):
    label: Label
    accepted_as: Label | None
    rejection: Label | None

    @property
    def state(self) -> str:
        return "accepted" if self.accepted_as else "rejected" if self.rejection else "open"


def standing_drafts(labels: QuerySet[Label]) -> QuerySet[Label]:
    """The drafts that nobody has rejected, newest first. `labels` have passed the access check."""
    return drafts_among(labels).exclude(is_rejected()).order_by("-updated_at", "-pk")


def decided(drafts: Sequence[Label], own: Sequence[Label]) -> list[DecidedDraft]:
    """Each of a run's drafts, with what one person's labels on that run say of it."""

    def decision(draft: Label) -> DecidedDraft:
        about = [label for label in own if label.drafted_by == draft.credit]
        accepted = (label for label in about if label.kind in VERDICTS)
        rejections = (x for x in about if x.kind == Rejection.kind and x.turn == (draft.turn or 0))
        return DecidedDraft(draft, next(accepted, None), next(rejections, None))

    return list(map(decision, drafts))


@transaction.atomic
def accept_draft(
    user: User, draft: Label, *, version: int | None = None, turn: int | None = None
) -> Label:
    """`draft` has passed the access check, and `version` is the one that the user read.

    With `turn` the pivot goes there, and takes along any edits that the user has made.
    """
    require_role(user, draft.project, Role.REVIEWER)
    lock_labels(draft.run)
    draft.refresh_from_db()
    if not is_draft(draft):
        raise Refused("Only a model's draft of a pivot can be accepted.")
    if draft.body is None or version not in (None, draft.version):
        raise Conflict("The model has changed this draft. Reload the page, and read it again.")
    own = Label.objects.filter(run=draft.run, author=user, final=False, body__isnull=False)
    accepted = own.filter(kind__in=VERDICTS, drafted_by=draft.credit).first()
    if accepted and turn in (None, accepted.turn):
        return accepted
    source = accepted or draft
    body, turn = _offered(source.says, draft), source.turn if turn is None else turn
    if isinstance(body, Pivot) and turn is not None and turn < (source.turn or 0):
        body = _moved_back(body, turn)
    if own.filter(kind=body.kind, turn=turn).exists():
        raise Refused("You have a label of your own there. Remove it to take the draft's.")
    place = Place(draft.run, turn)
    return save_label(user, body, place, from_suggestion=True, drafted_by=draft.credit)


def _offered(body: Body, draft: Label) -> Body:
    """A category may have been removed since the draft was made."""
    keys = [category.key for category in categories_of(draft.project)]
    is_gone = isinstance(body, Pivot) and body.category not in keys
    return replace(body, category="") if is_gone else body


def _moved_back(pivot: Pivot, turn: int) -> Pivot:
    """The reminder was written from turns that now come after the pivot, as the evidence may."""
    if (pivot.evidence_turn or 0) > turn:
        pivot = replace(pivot, evidence_turn=None, quote=None)
    return replace(pivot, reminder="")
