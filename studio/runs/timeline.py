"""The whole run at a glance, as the data that static/js/run/timeline.js draws."""

from typing import Any

from django.contrib.auth.models import User

from memory.findings import DETECTORS
from memory.grades.grade import group_title
from memory.store.replays import shown_events
from memory.store.turns import stored_turns
from studio.plans.lane import plan_lane
from studio.runs.window import TranscriptWindow

SPANS = ("page", "compaction")
POINTS = ("recall", "intervention", "failure", "blocker")


def timeline(user: User, window: TranscriptWindow) -> dict[str, Any]:
    run, replay = window.run, window.replay
    turns = list(stored_turns(run).values_list("tokens", "has_error"))
    events = shown_events(run, replay).filter(silent=False)
    spans = events.filter(kind__in=SPANS).values_list("pk", "event", "origin")
    return {
        "tokens": [tokens for tokens, _ in turns],
        "errors": [number for number, (_, has_error) in enumerate(turns) if has_error],
        "context": replay.context_sizes if replay else [],
        # Real sizes take every turn to be read, so the page asks for them once it is up.
        "logsSizes": bool(run.details.values.usage),
        "contextIsReal": bool(replay and replay.origin == "recorded" and replay.context_sizes),
        "spans": [
            {
                "id": pk,
                "turn": event.turn,
                "kind": event.kind,
                "origin": origin,
                "first": event.first_turn,
                "last": event.last_turn,
            }
            | {"number": getattr(event, "number", None), "known": getattr(event, "known", True)}
            for pk, event, origin in spans
        ],
        "points": list(events.filter(kind__in=POINTS).values("id", "kind", "origin", "turn")),
        "findings": [
            {"turn": finding.turn, "title": DETECTORS[finding.kind].title}
            for finding in window.findings
            if finding.kind in DETECTORS
        ],
        "reasons": [
            {"turn": reason.turn, "title": group_title(reason.group)}
            for reason in window.reasons
            if reason.turn is not None
        ],
        "plan": plan_lane(user, run),
    }
