"""Checking a diagnosis against its run, and keeping it as that model's draft."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from msgspec import Struct

from annotation.kinds import MAX_TEXT_LENGTH, NoPivot, Pivot
from annotation.labels.categories import categories_of
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, withdraw_credited_label
from annotation.models import Category, Label
from annotation.reading.shown_run import ShownRun
from memory.errors import Refused
from memory.text.prose import quoted, turn_list
from memory.text.storable import storable

VERDICTS = (Pivot.kind, NoPivot.kind)


class Diagnosis(Struct, frozen=True, kw_only=True):
    turn: int | None
    """The pivot, or None if nothing went wrong."""
    cause: str
    category: str = ""
    evidence_turn: int | None = None
    quote: str = ""
    reminder: str = ""
    """Empty where memory could not have helped."""


def is_draft(label: Label) -> bool:
    return label.origin == "model" and label.kind in VERDICTS


def drafts_among(labels: QuerySet[Label]) -> QuerySet[Label]:
    return labels.filter(origin="model", kind__in=VERDICTS, body__isnull=False)


def save_draft(
    shown: ShownRun, model: str, diagnosis: Diagnosis, categories: Sequence[Category] = ()
) -> Label:
    """It replaces the model's earlier draft of the run. The caller has checked the user's role."""
    run = shown.run
    body = checked_body(shown, diagnosis, categories or categories_of(run.project))
    with transaction.atomic():
        draft = save_credited_label(body, Place(run, diagnosis.turn), "model", model)
        own = drafts_among(Label.objects.filter(run=run, credit=model))
        for earlier in own.exclude(pk=draft.pk):
            withdraw_credited_label(earlier)
    return draft


def checked_body(
    shown: ShownRun, diagnosis: Diagnosis, categories: Sequence[Category]
) -> Pivot | NoPivot:
    """Raises `Refused`, in words from which a model can mend its diagnosis."""
    turn, cause = diagnosis.turn, _prose(shown, diagnosis.cause)
    if not cause:
        raise Refused("The diagnosis gives no cause.")
    if turn is None:
        return NoPivot(note=cause)
    if turn == 0 or not shown.has_turn(turn):
        raise Refused(f"Turn {turn} is none of the agent's turns, so it cannot be the pivot.")
    evidence_turn, quote = diagnosis.evidence_turn, None
    if diagnosis.quote.strip():
        near = turn if evidence_turn is None else evidence_turn
        if not (found := shown.find(diagnosis.quote, near, last=turn)):
            raise Refused(f"No turn up to the pivot has the words {quoted(diagnosis.quote)}.")
        evidence_turn, quote = found
    elif evidence_turn is not None and not (
        shown.has_turn(evidence_turn) and evidence_turn <= turn
    ):
        raise Refused(f"Turn {evidence_turn} cannot be the evidence for a pivot at turn {turn}.")
    return Pivot(
        category=_category_key(diagnosis.category, categories),
        evidence_turn=evidence_turn,
        quote=quote,
        note=cause,
        reminder=_prose(shown, diagnosis.reminder),
    )


def _prose(shown: ShownRun, text: str) -> str:
    text = storable(text.strip()[:MAX_TEXT_LENGTH])
    if missing := shown.false_citations(text):
        raise Refused(f"The diagnosis cites {turn_list(missing)}, which the run does not have.")
    return shown.without_false_quotations(text)


def _category_key(name: str, categories: Sequence[Category]) -> str:
    if not (wanted := name.strip().casefold()):
        return ""
    for category in categories:
        if wanted in (category.key.casefold(), category.title.casefold()):
            return category.key
    keys = ", ".join(category.key for category in categories)
    raise Refused(f"{quoted(name)} is not one of this project's categories: {keys}.")
