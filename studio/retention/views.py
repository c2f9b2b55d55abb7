"""The page that compares the policies on a project's runs."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from memory.errors import NotFound
from memory.replays.retention import TITLES
from memory.store.access import get_project
from memory.store.models import Role
from studio.jobs.models import Job
from studio.jobs.queue import start
from studio.retention.charts import policy_chart, sweep_chart
from studio.retention.forms import CompareForm
from studio.retention.jobs import KIND, comparing_job, comparison_of
from studio.web.requests import Request

LISTED = 20


def retention(
    request: Request, project_name: str, comparison_id: int | None = None
) -> HttpResponse:
    user, posted = request.user, request.method == "POST"
    project = get_project(user, project_name, Role.OWNER if posted else Role.VIEWER)
    form = CompareForm(request.POST if posted else None)
    if form.is_valid():
        start(comparing_job(user, project, **form.cleaned_data))
        return redirect("retention", project.slug)

    jobs = project.jobs.filter(kind=KIND).order_by("-pk")
    done = jobs.filter(state=Job.State.DONE)
    shown = (done.filter(pk=comparison_id) if comparison_id else done).first()
    if comparison_id and not shown:
        raise NotFound(f"There is no comparison {comparison_id} in {project.name}.")
    context = {
        "project": project,
        "form": form,
        "has_runs": project.runs.exists(),
        "job": jobs.first(),
        "comparisons": done[:LISTED],
        **(_results(shown) if shown else {}),
    }
    return render(request, "retention/page.html", context, status=400 if posted else 200)


def _results(job: Job) -> dict[str, Any]:
    comparison = comparison_of(job)
    best = comparison.best_baseline("missed")[0]
    return {
        "shown": job,
        "comparison": comparison,
        "sam": comparison.policies["sam"],
        "best_title": TITLES[best],
        "best": comparison.policies[best],
        "rows": [
            *((TITLES[name], tally) for name, tally in comparison.policies.items()),
            *((f"SAM, pages of {size:,}", tally) for size, tally in comparison.sweep.items()),
        ],
        "charts": [
            policy_chart(comparison),
            *([sweep_chart(comparison)] if comparison.sweep else []),
        ],
    }
