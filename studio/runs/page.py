"""The run page itself, and the way to the runs before and after it."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from annotation.labels import place_in
from memory.store.access import get_run
from memory.store.findings import findings_of
from memory.store.models import Run
from memory.store.replays import chosen_replay
from memory.store.search import matching_turns
from studio.projects.listing import Listing, chosen_filters
from studio.queues.bar import queue_bar
from studio.runs.panels import panel_choices
from studio.runs.review import Review
from studio.runs.timeline import timeline
from studio.runs.window import STRETCH, Window
from studio.web import Request, optional_number

PANELS = {"label": "l", "memory": "v", "context": "c"}
"""The side panels, and their keys."""


@never_cache  # Back would otherwise show the labels as they were before this visit.
def run_page(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    event = place_in(run, event_id=optional_number(request.GET, "event")).event
    replay = chosen_replay(run, optional_number(request.GET, "replay"))
    if event and event.replay.origin != "recorded":
        replay = event.replay
    findings = findings_of(run)
    review = Review(request.user, run)
    listing = _listing(request, run)
    hits = matching_turns(run, listing.filter.query)

    wanted = (event.turn if event else None, optional_number(request.GET, "turn"), *hits[:1])
    turn = next((turn for turn in wanted if turn is not None), review.landing_turn)
    turn = min(turn, run.turn_count)
    window = Window(run, replay, findings, request.GET.get("q", ""))
    position = listing.position(run)
    context = {
        "project": run.project,
        "replay": replay,
        "review": review,
        "listing": listing,
        "position": position["before"] + 1,
        "listed": position["before"] + 1 + position["after"],
        "queue_bar": queue_bar(request, run),
        "panels": PANELS,
        **panel_choices(run, replay),
        "data": {
            "run": run.pk,
            "turn": turn,
            "last": run.turn_count,
            "stretch": STRETCH,
            "replay": replay and replay.pk,
            "event": event and event.pk,
            "hits": hits,
            "marks": review.marks(),
            "timeline": timeline(request.user, run, replay, findings),
        },
    }
    opened = turn if turn in hits else None
    return render(request, "runs/page.html", context | window.stretch(turn, opened))


def neighbour(request: Request, run_id: int, forward: bool) -> HttpResponse:
    run = get_run(request.user, run_id)
    listing = _listing(request, run)
    found = listing.following(run) if forward else listing.preceding(run)
    if found:
        return redirect(f"{reverse('run', args=[found.pk])}?{listing.run_query}")
    messages.info(request, f"That was the {'last' if forward else 'first'} run in this list.")
    return redirect(f"{reverse('project', args=[run.project.slug])}?{listing.query_string}")


def _listing(request: Request, run: Run) -> Listing:
    """The list that the run was opened from. With none, a failure leads to the next failure."""
    parameters = request.GET.dict()
    is_listed = chosen_filters(parameters) or parameters.keys() & {"outcome", "sort"}
    if run.outcome == "failure" and not is_listed:
        parameters["outcome"] = "failure"
    return Listing(request.user, run.project, parameters)
