"""An event beside its sources with the form that judges it, and the prompts behind events."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from annotation.kinds import Preference
from annotation.labels.access import labels_for
from annotation.labels.scales import SCALES
from memory.events import Compaction, Failure, Intervention, Page, Passage, Recall
from memory.replays.calls import Call, Calls
from memory.replays.lens import look_at_compaction
from memory.replays.rebuild import source_pages
from memory.state.pages import RawPage, turn_text
from memory.store.access import events_for, get_event, get_run, has_role
from memory.store.models import Role, StoredEvent
from memory.store.replays import UNKNOWN_POLICY, chosen_replay, events_of
from memory.store.turns import load_turns
from memory.transcript import Turn
from studio.llm.models import Grounds
from studio.runs.rendering.blocks import MAX_SHOWN
from studio.web.requests import Request, optional_number, paginate

SOURCE_TURNS = 6
RIVALS = 5


def event_dialog(request: Request, event_id: int) -> HttpResponse:
    stored = get_event(request.user, event_id)
    run = stored.replay.run
    own = labels_for(request.user).filter(run=run, author=request.user, final=False)
    label = own.filter(event=stored, other_event=None).first()
    context = {
        "run": run,
        "stored": stored,
        "event": stored.event,
        "may_label": has_role(request.user, run.project, Role.REVIEWER),
        "label": label,
    }
    match event := stored.event:
        case Recall():
            preferences = own.filter(kind=Preference.kind).values_list("event", "other_event")
            context |= _recall(stored, event) | {"rivals": _rivals(request, stored, preferences)}
            context["scales"] = [(scale, label and label.body[scale.name]) for scale in SCALES]
        case Page():
            turns = load_turns(run, event.first_turn, event.last_turn)
            context["sources"] = _sources([RawPage(event.number, tuple(turns), event.span)])
        case Intervention():
            numbers = sorted({*event.cites[-SOURCE_TURNS:], event.turn})
            context["turns"] = [turn for n in numbers for turn in load_turns(run, n, n)]
        case Compaction():
            context["lens"] = look_at_compaction(load_turns(run), event, events_of(stored.replay))
        case _:
            return render(request, "runs/dialogs/other.html", context)
    return render(request, f"runs/dialogs/{stored.kind}.html", context)


def _recall(stored: StoredEvent, recall: Recall) -> dict[str, Any]:
    replay = stored.replay
    turns: list[Turn] = load_turns(replay.run, last=recall.turn)
    events = events_of(replay)
    if replay.policy == UNKNOWN_POLICY:
        # The numbers are the agent's own, so they mean only the pages that its log records.
        recorded = {page.number: page for page in events if isinstance(page, Page)}
        pages = [RawPage.of(recorded[n], turns) for n in recall.pages if n in recorded]
    else:
        pages = source_pages(turns, replay.settings, events, recall)
    return {"sources": _sources(pages, recall.passages), "scores": range(11)}


def _sources(
    pages: Iterable[RawPage], passages: Sequence[Passage] = ()
) -> list[tuple[RawPage, list[tuple[str, re.Pattern[str] | None]]]]:
    """Each page's text by turn, with a pattern for the words that were taken from that turn."""

    def part(turn: Turn, text: str) -> tuple[str, re.Pattern[str] | None]:
        quotes = {taken.quote for taken in passages if taken.turn == turn.number and taken.quote}
        longest_first = "|".join(map(re.escape, sorted(quotes, key=len, reverse=True)))
        return text[:MAX_SHOWN], re.compile(longest_first) if quotes else None

    return [
        (page, [part(turn, page.text if page.span else turn_text(turn)) for turn in page.turns])
        for page in pages
        if page.turns
    ]


def _rivals(
    request: Request, stored: StoredEvent, preferences: Iterable[tuple[Any, Any]]
) -> list[tuple[StoredEvent, bool | None]]:
    """Other answers to the same intent, each with whether the person preferred it."""
    here = events_for(request.user).filter(
        replay__run=stored.replay.run_id, turn=stored.turn, kind="recall"
    )
    preferred = dict.fromkeys(preferences, True)
    return [
        (
            rival,
            False if (stored.pk, rival.pk) in preferred else preferred.get((rival.pk, stored.pk)),
        )
        for rival in here.order_by("-pk")
        if rival.event.intent == stored.event.intent and rival.event.text != stored.event.text
    ][:RIVALS]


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
