"""The pages that show a replay's memory calls, and one event's exact prompts and replies."""

from django.http import HttpResponse
from django.shortcuts import render

from annotation.door import labels_for
from memory.engines.model.calls import Call, Calls
from memory.events import Failure
from memory.store.access import get_event, get_run
from memory.store.models import StoredEvent
from memory.store.replays import UNKNOWN_POLICY, chosen_replay, events_of
from memory.store.turns import load_turns
from studio.replays.models import Grounds
from studio.web import Request, optional_number, paginate


def call_list(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    replay = chosen_replay(run, optional_number(request.GET, "replay"))
    events = (
        StoredEvent.objects.filter(replay=replay).exclude(kind="blocker").order_by("turn", "pk")
    )
    page = paginate(request, events, 100)
    context = {"project": run.project, "run": run, "replay": replay, "page": page}
    return render(request, "replays/call_list.html", context)


def event_calls(request: Request, event_id: int) -> HttpResponse:
    stored = get_event(request.user, event_id)
    run = stored.replay.run
    labels = labels_for(request.user).filter(run=run, event=stored)
    context = {
        "project": run.project,
        "run": run,
        "stored": stored,
        "calls": _calls_of(stored),
        "grounds": Grounds.objects.filter(label__in=labels).select_related("label"),
    }
    return render(request, "replays/calls.html", context)


def _calls_of(stored: StoredEvent) -> list[Call]:
    replay = stored.replay
    if replay.policy == UNKNOWN_POLICY and stored.origin != "asked":
        return []
    own = replay.events.exclude(origin="asked")
    position = own.filter(pk__lt=stored.pk).count()
    events = events_of(replay) if replay.policy != UNKNOWN_POLICY else []
    turns = load_turns(replay.run)
    if not isinstance(stored.event, Failure):
        return Calls(turns, replay.settings, events).of(stored.event)
    if stored.origin == "asked":
        events, position = [*events, stored.event], len(events)
    return Calls(turns, replay.settings, events).of_failure(position)
