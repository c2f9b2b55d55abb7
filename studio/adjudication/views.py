"""The screen on which an owner settles a disagreement."""

from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.agreement import adjudication
from annotation.agreement.adjudication import Case
from annotation.labels.categories import category_titles
from annotation.labels.checks import Place
from annotation.labels.saving import get_label, place_in
from annotation.models import Label
from annotation.selection.requests import distinct_request
from memory.errors import Conflict, Refused
from memory.store.access import get_run
from memory.store.models import Role
from memory.store.turns import load_turns
from memory.transcript import Turn
from studio.adjudication.forms import decision_form
from studio.agreement.scope import AgreementScope, case_url
from studio.web.requests import Request, go_to, number, optional_number
from studio.web.returning import report_unsent

MAX_KEYS = 9


class Side(NamedTuple):
    """One label, with what it takes to judge it."""

    label: Label
    key: int | None = None
    category: str = ""
    turn: Turn | None = None


def adjudicate(request: Request, run_id: int) -> HttpResponse:
    place = _place(request, run_id)
    run, titles = place.run, category_titles(place.run.project)
    case = adjudication.case_of(request.user, run, place.event)
    opinions = [label for labels in case.by_speaker for label in labels]
    turns = {label.turn for label in opinions if not place.event and label.turn is not None}
    shown = {turn: load_turns(run, turn, turn)[0] for turn in turns}

    def side(label: Label, key: int | None = None) -> Side:
        category = (label.body or {}).get("category", "")
        return Side(label, key, titles.get(category, category), shown.get(label.turn or 0))

    context = {
        "project": run.project,
        "run": run,
        "task": distinct_request(run),
        "event": place.event,
        "case": case,
        "sides": [side(x, n if n <= MAX_KEYS else None) for n, x in enumerate(opinions, 1)],
        "finals": [side(label) for label in case.finals],
        "form": decision_form(place, case),
    }
    return render(request, "agreement/adjudicate.html", context | _way_on(request, place))


@require_POST
def settle(request: Request, run_id: int) -> HttpResponse:
    """With `label`, take that label as it is. Otherwise the form holds the decision."""
    place = _place(request, run_id)
    if "label" in request.POST:
        label = get_label(request.user, number(request.POST, "label"))
        if label.pk not in {x.pk for x in _case(request, place).opinions}:
            raise Refused("That label is about something else. Reload the page.")
        body, place = label.says, place._replace(turn=label.turn)
    else:
        body, place = decision_form(place, _case(request, place), request.POST).decision()
    try:
        adjudication.settle(request.user, body, place, request.POST.get("stamp"))
    except Conflict as conflict:
        if not request.htmx:
            raise
        # The page must be loaded again to show the other decision.
        report_unsent(request, str(conflict))
        return go_to(request, _here(request, run_id))
    return go_to(request, _way_on(request, place)["next_url"])


@require_POST
def reopen(request: Request, run_id: int) -> HttpResponse:
    place = _place(request, run_id)
    adjudication.reopen(request.user, place.run, place.event, request.POST.get("stamp"))
    return go_to(request, _here(request, run_id))


def _here(request: Request, run_id: int) -> str:
    return reverse("adjudicate", args=[run_id], query=request.GET)


def _place(request: Request, run_id: int) -> Place:
    run = get_run(request.user, run_id, Role.OWNER)
    return place_in(run, event_id=optional_number(request.GET, "event"))


def _case(request: Request, place: Place) -> Case:
    return adjudication.case_of(request.user, place.run, place.event)


def _way_on(request: Request, place: Place) -> dict[str, Any]:
    """The next unsettled disagreement, or else the agreement page."""
    project = place.run.project
    scope = AgreementScope(request.user, project, request.GET)
    query, here = scope.listing.query_string, (place.run.pk, place.event.pk if place.event else 0)
    left = [c for c in adjudication.disputes_in(scope.labels) if not c.finals and c.key != here]
    following = min(left, key=lambda case: (case.key < here, case.key), default=None)
    back_url = f"{reverse('agreement', args=[project.slug])}?{query}".removesuffix("?")
    next_url = case_url(following, query) if following else back_url
    return {"left": len(left), "next_url": next_url, "back_url": back_url}
