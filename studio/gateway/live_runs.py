"""Finds the run that a request or an outcome belongs to, among those under its name."""

from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotation.models import Label
from memory.errors import NotFound
from memory.store.models import Project
from studio.gateway.models import LiveRun
from studio.gateway.protocol.conversations import Conversation, ConversationMatch, Fit, matches
from studio.gateway.protocol.request import AgentRequest, meaning_of

MAX_COMPARED = 100
RECENT = timedelta(hours=1)


class Lookup(NamedTuple):
    live: LiveRun | None
    match: ConversationMatch
    others: list[LiveRun]
    """The runs that the request was compared with, the most recently active first."""


def under(project: Project, name: str) -> QuerySet[LiveRun]:
    named = LiveRun.objects.filter(project=project, name=name)
    return named.select_related("run", "replay").order_by("-active_at", "-pk")


def look_up(project: Project, name: str, request: AgentRequest) -> Lookup:
    likely: list[LiveRun] = []
    if (index := request.last("assistant")) is not None:
        last_reply = meaning_of(request.message(index))
        likely = list(under(project, name).filter(last_reply=last_reply)[:MAX_COMPARED])
        if (found := _best(likely, request)).match.fit == Fit.EXTENSION:
            return found
    recent = list(under(project, name)[:MAX_COMPARED])
    return _best(recent + [live for live in likely if live not in recent], request)


def _best(lives: list[LiveRun], request: AgentRequest) -> Lookup:
    fitting = zip(lives, matches([_conversation(live) for live in lives], request), strict=True)
    for live, match in sorted(fitting, key=lambda pair: -pair[1].fit):
        if match.fit and not (_replaces_ending(live, match, request) and _is_reviewed(live)):
            return Lookup(live, match, lives)
    return Lookup(None, ConversationMatch(Fit.NONE), lives)


def _conversation(live: LiveRun) -> Conversation:
    is_recent = timezone.now() - live.active_at < RECENT
    return Conversation(live.ledger, live.latest, _is_graded(live), is_recent)


def _is_graded(live: LiveRun) -> bool:
    return live.finished or live.run.outcome != "unknown"


def _replaces_ending(live: LiveRun, match: ConversationMatch, request: AgentRequest) -> bool:
    latest = live.latest
    if match.takes_back or not latest.samples:
        return match.takes_back
    if latest.is_repeated_by(request):
        return latest.stored_reply(request) is None
    return latest.taken_by(request) is not latest.samples[0]


def _is_reviewed(live: LiveRun) -> bool:
    """Labels and replays point at its turns, so those stay, and the request starts another run."""
    replayed = live.run.replays.exclude(origin="recorded")
    return Label.objects.filter(run=live.run).exists() or replayed.exists()


@transaction.atomic
def finish(project: Project, name: str, run_id: int | None = None) -> LiveRun:
    """Mark the run that an outcome is for: by default, the agent's own latest conversation."""
    named = under(project, name)
    candidates = named.filter(run__parent=None) if run_id is None else named.filter(run=run_id)
    if not (lives := list(candidates[:MAX_COMPARED])):
        raise NotFound(f"That run is not among those named {name!r}. Give its id as `run`.")
    live = next((live for live in lives if _is_served_by(live, lives[0])), lives[0])
    # Made the most recently active, so that a corrected outcome finds this run too.
    named.filter(pk=live.pk).update(
        finished=True, active_at=timezone.now(), version=F("version") + 1
    )
    return live


def _is_served_by(live: LiveRun, last: LiveRun) -> bool:
    """Whether `last` looks like a side call, such as a title, made for the agent of `live`."""
    ours, theirs = live.ledger, last.ledger
    return (
        last.requests == 1
        and not (theirs.has_tools or _is_graded(last) or _is_graded(live))
        and last.active_at - live.active_at < RECENT
        and (ours.has_tools or (live.requests > 1 and ours.instructions != theirs.instructions))
    )
