"""The page for a project's memory settings, its replays, and scoring its recalls."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, Max, Q, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.settings import PAPER, propose
from memory.store.access import get_project, has_role, replays_for, require_role
from memory.store.models import Project, Role
from memory.store.replays import UNKNOWN_POLICY, project_settings
from studio.jobs import queue
from studio.jobs.models import Job
from studio.jobs.views import jobs_for
from studio.llm.specs import EXTRACTIVE, Committee, model_spec
from studio.llm.usage import usage_by_model
from studio.replays import enqueue
from studio.replays.forms import ReplayForm, ScoringForm, SettingsForm
from studio.replays.model_replays import estimate_replays
from studio.replays.scoring import estimate_scoring, unscored_recalls
from studio.submissions.stamps import unchanged
from studio.web.requests import Request, cleaned

SHOWN_JOBS = 10
SHOWN_STOPPED = 10
SHOWN_GROUPS = 30
KINDS = (enqueue.REPLAY_JOB, enqueue.SCORING_JOB)
COUNTS = ("page", "recall", "reminder", "failure")


def replays(request: Request, project_name: str) -> HttpResponse:
    user, project = request.user, get_project(request.user, project_name)
    runs, settings = enqueue.chosen_runs(user, project), project_settings(project)
    form = SettingsForm(request.POST if request.method == "POST" else None, settings)
    if request.method == "POST":
        require_role(user, project, Role.OWNER)
        with unchanged(request, project, lambda: project_settings(project)):
            preset = request.POST.get("preset")
            if preset or form.is_valid():
                proposed = propose(list(runs.values_list("tokens", flat=True)))
                presets = {"paper": PAPER, "proposed": proposed}
                project.memory_settings = presets.get(preset or "", form.settings)
                project.save(update_fields=["memory_settings"])
                messages.success(
                    request, "Saved. Replay the runs to see them under these settings."
                )
                return redirect("replays", project.slug)
    is_owner = has_role(user, project, Role.OWNER)
    jobs = jobs_for(user).filter(project=project, kind__in=KINDS).select_related("allowance")
    jobs = jobs.defer("parameters").order_by("-pk")
    newest = list(jobs[:1])
    earlier = jobs.exclude(pk__in=[job.pk for job in newest])
    context = {
        "project": project,
        "form": form,
        "settings": settings,
        "run_count": runs.count(),
        "long_count": runs.filter(tokens__gt=settings.trigger_tokens).count(),
        "is_owner": is_owner,
        "replay_form": ReplayForm(project, with_models=is_owner),
        "scoring_form": ScoringForm(project),
        "jobs": [*newest, *earlier.filter(state__in=Job.ACTIVE)[:SHOWN_JOBS]],
        "stopped": earlier.filter(state__in=Job.STOPPED)[:SHOWN_STOPPED],
        "usages": usage_by_model(project),
        "groups": _groups(request, project),
    }
    return render(request, "replays/replays.html", context)


def _groups(request: Request, project: Project) -> list[dict[str, Any]]:
    """Replays that share an engine and settings, added up."""
    own = replays_for(request.user).filter(run__project=project).exclude(policy=UNKNOWN_POLICY)
    totals = {f"{name}s": Sum(f"{name}_count") for name in COUNTS}
    groups: Any = own.values("origin", "engine", "settings").annotate(
        replays=Count("pk"),
        incomplete=Count("pk", filter=Q(complete=False)),
        newest=Max("pk"),
        **totals,
    )
    return list(groups.order_by("-newest")[:SHOWN_GROUPS])


@require_GET
def replay_estimate(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    try:
        chosen = cleaned(ReplayForm(project, request.GET))
    except Refused as refusal:
        return render(request, "replays/estimate.html", {"problem": refusal})
    if chosen["engine"] == EXTRACTIVE:
        return render(request, "replays/estimate.html")
    runs = enqueue.chosen_runs(request.user, project, chosen["outcome"], chosen["limit"])
    return _estimate(request, estimate_replays(runs, project_settings(project)), chosen["engine"])


@require_POST
def start_replay(request: Request, project_name: str) -> HttpResponse:
    user, project = request.user, get_project(request.user, project_name, Role.REVIEWER)
    chosen, settings = cleaned(ReplayForm(project, request.POST)), project_settings(project)
    runs = enqueue.chosen_runs(user, project, chosen["outcome"], chosen["limit"])
    queue.start(enqueue.replay_job(user, project, runs, settings, chosen["engine"], chosen["cap"]))
    return redirect("replays", project.slug)


@require_GET
def scoring_estimate(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    try:
        chosen = cleaned(ScoringForm(project, request.GET))
    except Refused as refusal:
        return render(request, "replays/estimate.html", {"problem": refusal})
    recalls = unscored_recalls(request.user, project, chosen["assessor"])[: chosen["limit"]]
    expected = estimate_scoring(recalls, len(chosen["committee"]))
    return _estimate(request, expected, chosen["assessor"], recalls=len(recalls), scoring=True)


@require_POST
def start_scoring(request: Request, project_name: str) -> HttpResponse:
    user, project = request.user, get_project(request.user, project_name, Role.OWNER)
    chosen = cleaned(ScoringForm(project, request.POST))
    panel = Committee(tuple(chosen["committee"]), chosen["assessor"])
    recalls = unscored_recalls(user, project, panel.assessor)[: chosen["limit"]]
    queue.start(enqueue.scoring_job(user, project, recalls, panel, chosen["cap"]))
    return redirect("replays", project.slug)


def _estimate(request: Request, expected: CostEstimate, model: str, **more: Any) -> HttpResponse:
    context_tokens = model_spec(model).context_tokens
    context = {
        "estimate": expected,
        "cap": round(expected.tokens * 3 // 2 + 15_000, -4),
        "overflows": context_tokens and expected.longest_prompt > context_tokens,
    }
    return render(request, "replays/estimate.html", context | more)
