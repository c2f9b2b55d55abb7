"""The pages that start pivot tests and show them: a project's, and a run's with its samples."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from annotation.labels.access import is_blind, owed_count
from annotation.pivot_tests.pivots import MarkedPivot, pivots_to_test
from annotation.pivot_tests.sampling import estimate_sampling
from memory.store.access import get_project, get_run
from memory.store.models import Project, Role
from studio.jobs.models import Job
from studio.jobs.queue import start
from studio.pivot_tests import jobs
from studio.pivot_tests.forms import PivotTestForm
from studio.pivot_tests.results import totals_by_cause
from studio.web.requests import Request

LISTED = 50
ESTIMATED = 20
RECENT_JOBS = 20


@require_http_methods(["GET", "POST"])
def project_tests(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, _role(request))
    pivots = [one for one in pivots_to_test(request.user, project.runs.all()) if one.reminder]
    context = {
        "page": Paginator(pivots, LISTED).get_page(request.GET.get("page")),
        "totals": totals_by_cause(request.user, project, pivots),
        "hidden_items": owed_count(request.user, project),
        "job": project.jobs.filter(kind=jobs.KIND).order_by("pk").last(),
    }
    return _page(request, project, pivots, "pivot_tests/project.html", context)


@require_http_methods(["GET", "POST"])
def run_tests(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id, _role(request))
    pivots = pivots_to_test(request.user, run.project.runs.filter(pk=run.pk))
    recent = run.project.jobs.filter(kind=jobs.KIND).order_by("-pk")[:RECENT_JOBS]
    its_jobs = (job for job in recent if pivots and run.pk in job.parameters["runs"])
    context = {"run": run, "is_blind": is_blind(request.user, run), "job": next(its_jobs, None)}
    return _page(request, run.project, pivots, "pivot_tests/run.html", context)


def _role(request: Request) -> Role:
    return Role.OWNER if request.method == "POST" else Role.VIEWER


def _page(
    request: Request,
    project: Project,
    pivots: list[MarkedPivot],
    template: str,
    context: dict[str, Any],
) -> HttpResponse:
    """Shows the page, or takes its form. Untested `pivots`, if there are any, go alone."""
    asking, job = request.method == "POST", context["job"]
    is_busy = bool(job and (job.is_active or job.state == Job.State.PAUSED))
    form = PivotTestForm(project, request.POST if asking else None)
    new = [pivot for pivot in pivots if not pivot.tests]
    if form.is_valid():
        if not is_busy:
            left = new or jobs.untested(pivots, form.choices)
            start(
                jobs.sampling_job(
                    request.user, project, left, form.choices, form.cleaned_data["cap"]
                )
            )
        return redirect(request.path)
    some = new[:: max(len(new) // ESTIMATED, 1)]
    cost = estimate_sampling(some, jobs.SAMPLES, always_judge=False)
    context |= {
        "project": project,
        "pivots": pivots,
        "form": form,
        "is_busy": is_busy,
        "untested": len(new),
        "cost": cost.scaled(len(new) / max(len(some), 1)),
    }
    return render(request, template, context, status=400 if asking else 200)
