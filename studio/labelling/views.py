"""Saving, withdrawing and undoing labels from the run page. Each answers with the new state."""

from typing import Any

import msgspec
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from annotation.diagnoses.decisions import accept_draft
from annotation.kinds import Action, NoPivot, Quote
from annotation.labels.access import labels_for
from annotation.labels.checks import parse_body
from annotation.labels.quotes import Selected, find_quote
from annotation.labels.saving import (
    StaleLabel,
    displaced_by,
    get_label,
    place_in,
    save_label,
    undo,
    withdraw_label,
)
from annotation.models import Label
from memory.errors import Refused
from memory.store.access import get_run
from memory.store.models import Role, Run
from memory.store.turns import load_turn
from studio.labelling.review import Review
from studio.plans.lane import LANE_KINDS, plan_lane
from studio.web.requests import Request, number, optional_number

PLACE_FIELDS = ("turn", "event", "other_event")
ENVELOPE = {"kind", "version", "from_suggestion", "quote", "selection", *PLACE_FIELDS}
"""The fields of a label's form that are no part of its body."""


@require_POST
def save(request: Request, run_id: int) -> JsonResponse:
    run, form = get_run(request.user, run_id, Role.REVIEWER), request.POST
    place = place_in(run, *(optional_number(form, name) for name in PLACE_FIELDS))
    fields: dict[str, Any] = {
        name: value for name, value in form.dict().items() if value and name not in ENVELOPE
    }
    if quote := _quote(run, form):
        fields["quote"] = quote
    body, version = parse_body(form.get("kind", ""), fields), optional_number(form, "version")
    try:
        label = save_label(
            request.user,
            body,
            place,
            expected_version=version,
            from_suggestion=bool(form.get("from_suggestion")),
        )
    except StaleLabel as stale:
        # A save whose answer was lost is sent again, and finds its own words stored.
        label = stale.label
        if label.body != msgspec.to_builtins(body):
            raise
    removal = "" if label.version == version else _removal(label)
    message = f"Saved. {removal} Press u to undo." if removal else "Saved"
    return _state(request, run, label.kind, message, removal, version=label.version)


@require_POST
def accept(request: Request, label_id: int) -> JsonResponse:
    draft, form = get_label(request.user, label_id), request.POST
    version, turn = optional_number(form, "version"), optional_number(form, "turn")
    label = accept_draft(request.user, draft, version=version, turn=turn)
    if turn is None:
        return _state(request, draft.run, label.kind, "Accepted", _removal(label))
    return _state(request, draft.run, label.kind, f"Moved to turn {turn}. Press u to undo.")


@require_POST
def withdraw(request: Request, label_id: int) -> JsonResponse:
    label = get_label(request.user, label_id)
    withdraw_label(request.user, label)
    return _state(request, label.run, label.kind, "Removed. Press u to undo.")


@require_POST
def undo_latest(request: Request, run_id: int) -> JsonResponse:
    run = get_run(request.user, run_id, Role.REVIEWER)
    first, *_ = undo(request.user, run)
    return _state(request, run, first.kind, f"Undone: {_name(first)}")


def action_form(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id, Role.REVIEWER)
    turn = load_turn(run, number(request.GET, "turn"))
    own = labels_for(request.user).filter(run=run, author=request.user, final=False)
    label = own.filter(kind=Action.kind, turn=turn.number).first()
    context = {"run": run, "turn": turn, "turns": [turn], "label": label}
    return render(request, "runs/dialogs/action.html", context)


def _quote(run: Run, form: Any) -> Quote | None:
    """The words that were just selected, or else those that the pivot had."""
    evidence = optional_number(form, "evidence_turn")
    if evidence is None:
        return None
    try:
        if form.get("selection"):
            selection = msgspec.json.decode(form["selection"], type=list[Selected])
            return find_quote(load_turn(run, evidence), selection)
        return msgspec.json.decode(form["quote"], type=Quote) if form.get("quote") else None
    except msgspec.DecodeError as error:
        raise Refused(f"The evidence cannot be read: {error}. Select it again.") from error


def _name(label: Label) -> str:
    where = "" if label.turn is None else f" at turn {label.turn}"
    return f"{'final ' if label.final else ''}{label.kind.replace('_', ' ')}{where}"


def _removal(label: Label) -> str:
    """A sentence on the labels that had to make way for this one, if any did."""
    removed = []
    for other, body in displaced_by(label):
        name = "“no pivot”" if other.kind == NoPivot.kind else f"the {_name(other)}"
        written = " and ".join(field for field in ("reminder", "note") if body.get(field))
        removed.append(f"{name} with its {written}" if written else name)
    return f"This removed {', and '.join(removed)}." if removed else ""


def _state(
    request: Request, run: Run, kind: str, message: str, removal: str = "", **more: Any
) -> JsonResponse:
    if kind in LANE_KINDS:
        more["plan"] = plan_lane(request.user, run)
    review = Review(request.user, run)
    context = {"run": run, "review": review, "removal": removal}
    panel = render_to_string("runs/panels/labels.html", context)
    more["drafts"] = render_to_string("diagnoses/drafts.html", context)
    return JsonResponse({"message": message, "panel": panel, "marks": review.marks(), **more})
