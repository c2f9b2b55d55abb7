"""The pages that set two attempts, or two replays, side by side."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from memory.store.access import get_run
from memory.store.replays import chosen_replay
from studio.compare.attempts import ATTEMPTS_OFFERED, attempt_comparison, other_attempts
from studio.compare.replays import REPLAYS_OFFERED, replay_comparison
from studio.web.requests import Request, optional_number


def compare_attempts(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    offered = list(other_attempts(run)[:ATTEMPTS_OFFERED])
    other = next(iter(offered), None)
    if (other_id := optional_number(request.GET, "with")) is not None:
        other = get_run(request.user, other_id)
    context: dict[str, Any] = {"project": run.project, "run": run, "other": other}
    if other:
        context["offered"] = offered if other in offered else [other, *offered]
        context |= attempt_comparison(request, run, other)
    return render(request, "compare/attempts.html", context)


def compare_replays(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    offered = list(run.replays.defer("context_sizes").order_by("-pk")[:REPLAYS_OFFERED])
    left = chosen_replay(run, optional_number(request.GET, "replay"))
    others = (replay for replay in offered if replay != left)
    right = max(others, key=lambda replay: (replay.complete, replay.pk), default=None)
    if (other_id := optional_number(request.GET, "with")) is not None:
        right = chosen_replay(run, other_id)
    context: dict[str, Any] = {"project": run.project, "run": run}
    if left and right:
        context["sides"] = [("replay", left), ("with", right)]
        context["offered"] = list(dict.fromkeys([*offered, left, right]))
        context |= replay_comparison(request, run, left, right)
    return render(request, "compare/replays.html", context)
