"""Saving, withdrawing and undoing labels from the run page. Each answers with the new state."""

from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from annotation.checks import parse_body
from annotation.door import labels_for
from annotation.kinds import Action, Quote
from annotation.labels import get_label, place_in, save_label, undo, withdraw_label
from annotation.quotes import find_quote
from memory.store.access import get_run
from memory.store.models import Role, Run
from memory.store.turns import load_turn
from studio.plans.lane import LANE_KINDS, plan_lane
from studio.runs.review import Review
from studio.web import Request, number, optional_number

PLACE_FIELDS = ("turn", "event", "other_event")
QUOTE_FIELDS = ("quote_message", "quote_start", "quote_text")
ENVELOPE = {"kind", "version", "from_suggestion", *PLACE_FIELDS, *QUOTE_FIELDS}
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
    label = save_label(
        request.user,
        parse_body(form.get("kind", ""), fields),
        place,
        expected_version=optional_number(form, "version"),
        from_suggestion=bool(form.get("from_suggestion")),
    )
    return _state(request, run, label.kind, "Saved", version=label.version)


@require_POST
def withdraw(request: Request, label_id: int) -> JsonResponse:
    label = get_label(request.user, label_id)
    withdraw_label(request.user, label)
    return _state(request, label.run, label.kind, "Removed. Press u to undo.")


@require_POST
def undo_latest(request: Request, run_id: int) -> JsonResponse:
    run = get_run(request.user, run_id, Role.REVIEWER)
    first, *_ = undo(request.user, run)
    where = "" if first.turn is None else f" at turn {first.turn}"
    return _state(request, run, first.kind, f"Undone: {first.kind.replace('_', ' ')}{where}")


def action_form(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id, Role.REVIEWER)
    turn = load_turn(run, number(request.GET, "turn"))
    own = labels_for(request.user).filter(run=run, author=request.user, final=False)
    label = own.filter(kind=Action.kind, turn=turn.number).first()
    context = {"run": run, "turn": turn, "turns": [turn], "label": label}
    return render(request, "runs/dialogs/action.html", context)


def _quote(run: Run, form: Any) -> Quote | None:
    evidence = optional_number(form, "evidence_turn")
    if evidence is None or not form.get("quote_text"):
        return None
    message, near = number(form, "quote_message", 0), number(form, "quote_start", 0)
    return find_quote(load_turn(run, evidence), message, form["quote_text"], near)


def _state(request: Request, run: Run, kind: str, message: str, **more: Any) -> JsonResponse:
    if kind in LANE_KINDS:
        more["plan"] = plan_lane(request.user, run)
    review = Review(request.user, run)
    panel = render_to_string("runs/panels/labels.html", {"run": run, "review": review})
    return JsonResponse({"message": message, "panel": panel, "marks": review.marks(), **more})
