"""The Memory and Context panels, which follow the current turn, and a project's memory page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe
from msgspec.structs import replace

from annotation.labels.plans import with_marked_plan
from annotation.pivot_tests.pivots import tested_pivots
from annotation.selection.listing import Listing
from memory.errors import Refused
from memory.events import Failure
from memory.policies import POLICIES
from memory.policies.recorded import RECORDED
from memory.proactive import bank_at
from memory.replays.lens import look
from memory.settings import MemorySettings, for_budget
from memory.store.access import get_project, get_run
from memory.store.asking import ask_recall
from memory.store.context import real_sizes, recorded_lens
from memory.store.models import Replay, Role, Run
from memory.store.replays import UNKNOWN_POLICY, chosen_replay, project_settings, shown_events
from memory.store.turns import check_turn, load_turns
from memory.text.storable import storable
from studio.lens import memory_problem
from studio.llm.specs import engine_named, model_names
from studio.pivot_tests.results import totals_by_cause
from studio.web.requests import Request, number, optional_number

LISTED = 30
FATES = {
    "kept": "in full",
    "shortened": "in part",
    "cue": "only as a cue",
    "summary": "only as a summary",
    "gone": "dropped",
    "unknown": "not known: the log does not say what was dropped",
    "rewound": "taken back",
}


class Stretch(NamedTuple):
    """Consecutive turns with one fate."""

    fate: str
    title: str
    first: int
    last: int
    length: int


def memory_panel(request: Request, run_id: int) -> HttpResponse:
    run, replay, turn = _position(request, run_id)
    so_far = shown_events(run, replay).filter(turn__lte=turn)
    own = so_far.filter(replay=replay)
    updates = list(own.filter(kind="bank").values_list("event", flat=True))
    bank, before = bank_at(updates, turn), bank_at(updates, turn - 1)
    context = {
        "run": run,
        "turn": turn,
        "replay": replay,
        "replays": run.replays.order_by("-pk"),
        "intervention": own.filter(kind="intervention", turn=turn).first(),
        "bank": bank,
        "status_changed": bank.status != before.status,
        "layers": [
            (title, len(entries), entries[::-1][:LISTED])
            for title, entries in (("Knowledge", bank.knowledge), ("Procedural", bank.procedural))
        ],
        "deleted": [entry for entry in before.entries if not bank.get(entry.id)],
        "pages": so_far.filter(kind="page").reverse()[:LISTED],
    }
    return render(request, "runs/panels/memory.html", context)


def context_panel(request: Request, run_id: int) -> HttpResponse:
    run, replay, turn = _position(request, run_id)
    is_recorded = request.GET.get("policy", RECORDED) == RECORDED
    context = {"run": run, "turn": turn, "is_recorded": is_recorded}
    try:
        if is_recorded:
            lens = recorded_lens(run, turn)
            context["real_size"] = real_sizes(run, load_turns(run, turn, turn)).get(turn)
        else:
            context["settings"] = settings = _lens_settings(request, run, replay)
            lens = look(load_turns(run, last=turn), turn, settings)
    except Refused as refusal:
        return render(request, "runs/panels/context.html", context | {"refusal": refusal})
    context |= {
        "lens": lens,
        "stretches": list(_stretches(lens.fates))[-LISTED:],
        "used": sorted(lens.used, key=lambda value: value.in_view)[:LISTED],
        "compactions": shown_events(run, None).filter(kind="compaction", turn__lte=turn),
        "had_everything": set(lens.fates) <= {"kept"},
    }
    template = "dialogs/context" if "whole" in request.GET else "panels/context"
    return render(request, f"runs/{template}.html", context)


@require_POST
def ask(request: Request, run_id: int) -> JsonResponse:
    """Answered here and not by a job, so that it never waits behind a batch."""
    run, form = get_run(request.user, run_id, Role.REVIEWER), request.POST
    stored = ask_recall(
        request.user,
        run,
        number(form, "turn"),
        storable(form.get("intent", "")),
        engine_named(form.get("engine", "extractive")),
        chosen_replay(run, optional_number(form, "replay")),
    )
    if isinstance(stored.event, Failure):
        raise Refused(f"The recall failed. {stored.event.reason}")
    point = {"id": stored.pk, "kind": stored.kind, "origin": stored.origin, "turn": stored.turn}
    return JsonResponse({"point": point, "replay": stored.replay_id})


@require_safe
def memory_page(request: Request, project_name: str) -> HttpResponse:
    """The query string is that of a list of runs."""
    project = get_project(request.user, project_name)
    listing = Listing(request.user, project, request.GET)
    runs = listing.filter.qs.filter(invalid="").order_by()
    unsolved = runs.exclude(outcome="success")
    labels = listing.filter.pivots.exclude(origin="model").filter(run__in=unsolved.values("pk"))
    losses, pivots = memory_problem.losses(unsolved), memory_problem.marked_pivots(project, labels)
    totals = totals_by_cause(request.user, project, tested_pivots(request.user, unsolved))
    models = listing.filter.queryset.exclude(model="").order_by("model")
    context = {
        "project": project,
        "listing": listing,
        "chips": listing.chips(),
        "models": models.values_list("model", flat=True).distinct()[:100],
        "hidden_items": listing.filter.hidden_count(),
        "answer": memory_problem.with_tests(memory_problem.answer(losses, pivots), totals),
        "losses": losses,
        "successes": memory_problem.losses(runs.filter(outcome="success")),
        "pivots": pivots,
        "totals": totals,
        "least_pivots": memory_problem.LEAST_PIVOTS,
        "memory_categories": memory_problem.MEMORY_CATEGORIES,
    }
    return render(request, "lens/memory_problem.html", context)


def panel_choices(run: Run, replay: Replay | None) -> dict[str, object]:
    """What the panels' own forms offer."""
    return {
        "policies": [(name, policy.title) for name, policy in POLICIES.items()],
        "model_names": model_names(),
        "budget": own_settings(run, replay),
    }


def _position(request: Request, run_id: int) -> tuple[Run, Replay | None, int]:
    run = get_run(request.user, run_id)
    turn = number(request.GET, "turn", 0)
    check_turn(run, turn)
    return run, chosen_replay(run, optional_number(request.GET, "replay")), turn


def own_settings(run: Run, replay: Replay | None) -> MemorySettings:
    is_known = replay and replay.policy != UNKNOWN_POLICY
    return replay.settings if replay and is_known else project_settings(run.project)


def _lens_settings(request: Request, run: Run, replay: Replay | None) -> MemorySettings:
    """The replay's own where they match, so that the lens agrees with the timeline."""
    own = own_settings(run, replay)
    policy = request.GET["policy"]
    tokens = number(request.GET, "tokens", own.window_tokens)
    if (policy, tokens) == (own.policy, own.window_tokens):
        return own
    chosen = replace(for_budget(tokens, policy), tokenizer=own.tokenizer)
    return with_marked_plan(request.user, run, chosen)


def _stretches(fates: Sequence[str]) -> Iterator[Stretch]:
    first = 0
    for fate, same in groupby(fates):
        length = len(list(same))
        yield Stretch(fate, FATES[fate], first, first + length - 1, length)
        first += length
