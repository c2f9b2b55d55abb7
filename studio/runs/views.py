"""The run page, the stretches of its transcript, and a run's details."""

from typing import get_args

import msgspec
from django.contrib import messages
from django.core.files.storage import default_storage
from django.http import FileResponse, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.http import require_POST

from annotation.labels.saving import place_in
from annotation.selection.listing import Listing, chosen_filters
from annotation.selection.requests import distinct_request
from memory.errors import NotFound, Refused
from memory.state.pages import turn_text
from memory.store.access import get_run, runs_for
from memory.store.context import real_sizes
from memory.store.images import find_image
from memory.store.models import Role, Run
from memory.store.outcomes import set_outcome
from memory.store.replays import chosen_replay
from memory.store.search import matching_turns
from memory.store.turns import check_turn, load_turn, load_turns
from memory.transcript import Outcome
from studio.imports.arriving import replay_first
from studio.labelling.review import Review
from studio.lens.views import panel_choices
from studio.queues.bar import queue_bar
from studio.runs.outline import REACH, outline
from studio.runs.rendering.blocks import MAX_SHOWN
from studio.runs.rendering.folding import fold_json
from studio.runs.timeline import timeline
from studio.runs.window import MESSAGES_SHOWN, STRETCH, TranscriptWindow
from studio.web.requests import Request, number, optional_number

PANELS = {"label": "l", "memory": "v", "context": "c"}
"""The side panels, and their keys."""
TASK_WITHIN = 3


@never_cache  # Back would otherwise show the labels as they were before this visit.
def run_page(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    replay_first(run)
    event = place_in(run, event_id=optional_number(request.GET, "event")).event
    replay = chosen_replay(run, optional_number(request.GET, "replay"))
    if event and event.replay.origin != "recorded":
        replay = event.replay
    review = Review(request.user, run)
    listing = _listing(request, run)
    hits = matching_turns(run, listing.filter.query)

    wanted = (event.turn if event else None, optional_number(request.GET, "turn"), *hits[:1])
    turn = next((turn for turn in wanted if turn is not None), review.landing_turn)
    turn = min(turn, run.turn_count)
    window = TranscriptWindow(run, replay, request.GET.get("q", ""), "raw" in request.GET)
    position = listing.position(run)
    context = {
        "project": run.project,
        "task": distinct_request(run),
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
            "messages": run.message_count,
            "mayGrow": run.outcome == "unknown",
            "stretch": STRETCH,
            "replay": replay and replay.pk,
            "event": event and event.pk,
            "hits": hits,
            "marks": review.marks(),
            "timeline": timeline(request.user, window),
        },
    }
    opened = turn if turn in hits else None
    return render(request, "runs/page.html", context | window.first_screen(turn, opened))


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


def _window_at(request: Request, run_id: int, turn: int) -> TranscriptWindow:
    run = get_run(request.user, run_id)
    check_turn(run, turn)
    replay = chosen_replay(run, optional_number(request.GET, "replay"))
    return TranscriptWindow(run, replay, request.GET.get("q", ""), "raw" in request.GET)


def stretch(request: Request, run_id: int) -> HttpResponse:
    turn = number(request.GET, "turn", 0)
    return render(request, "runs/stretch.html", _window_at(request, run_id, turn).stretch(turn))


def one_turn(request: Request, run_id: int, turn: int) -> HttpResponse:
    context = _window_at(request, run_id, turn).context(
        turn, turn, opened=turn if "opened" in request.GET else None
    )
    return render(request, "runs/turn.html", context | {"entry": context["entries"][0]})


def outline_around(request: Request, run_id: int) -> HttpResponse:
    run, turn = get_run(request.user, run_id), number(request.GET, "turn", 0)
    check_turn(run, turn)
    first = max(0, min(turn - REACH, run.turn_count - 2 * REACH))
    last = min(run.turn_count, first + 2 * REACH)
    context = {"run": run, "first": first, "last": last, "lines": list(outline(run, first, last))}
    return render(request, "runs/outline.html", context)


@never_cache
def growth(request: Request, run_id: int) -> HttpResponse:
    """What a page that knows of this many messages needs to catch up. Nothing, if it has all."""
    run = get_run(request.user, run_id)
    if run.message_count == optional_number(request.GET, "messages"):
        return JsonResponse({})
    replay = chosen_replay(run, optional_number(request.GET, "replay"))
    drawn = timeline(request.user, TranscriptWindow(run, replay))
    return JsonResponse({"last": run.turn_count, "messages": run.message_count, "timeline": drawn})


def context_sizes(request: Request, run_id: int) -> JsonResponse:
    return JsonResponse(real_sizes(get_run(request.user, run_id)))


def task(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    # Some agents greet first, and are only then told what to do.
    for turn in load_turns(run, last=TASK_WITHIN):
        if asked := [m for m in turn.messages if m.role == "user" and not m.from_harness]:
            break
    context = {"run": run, "turn": turn, "asked": asked[:MESSAGES_SHOWN]}
    return render(request, "runs/dialogs/task.html", context)


@cache_control(private=True, max_age=600)
def image(request: Request, sha256: str) -> FileResponse:
    stored = find_image(request.user, sha256) if sha256.isalnum() else None
    if stored is None or not default_storage.exists(stored.stored_as):
        raise NotFound("There is no such image in your projects.")
    return FileResponse(default_storage.open(stored.stored_as), content_type=stored.media_type)


def turn_as_text(request: Request, run_id: int, turn: int) -> HttpResponse:
    """All of a turn, however large."""
    text = turn_text(load_turn(get_run(request.user, run_id), turn))
    return HttpResponse(text, "text/plain; charset=utf-8")


RELATIVES = 30


def details(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    values = run.details.values
    documents = {
        "Metadata": values.metadata,
        "Answer key (never shown to an agent or its memory)": values.answer_key,
        "Tools": values.tools,
    }
    attempts = runs_for(request.user).filter(project=run.project, task_key=run.task_key)
    context = {
        "run": run,
        "values": values,
        "outcomes": get_args(Outcome),
        "changes": run.outcome_changes.select_related("user").order_by("pk"),
        "attempts": attempts.exclude(pk=run.pk).order_by("pk")[:RELATIVES],
        "children": run.children.order_by("pk")[:RELATIVES],
        "documents": {
            title: fold_json(msgspec.json.encode(value).decode()[:MAX_SHOWN])
            for title, value in documents.items()
            if value
        },
    }
    return render(request, "runs/dialogs/details.html", context)


@require_POST
def correct_outcome(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id, Role.REVIEWER)
    for outcome in get_args(Outcome):
        if outcome == request.POST.get("outcome"):
            set_outcome(run, outcome, request.user, "run page")
            return redirect(f"{reverse('run', args=[run.pk])}?{request.GET.urlencode()}")
    raise Refused("An outcome is success, failure or unknown.")
