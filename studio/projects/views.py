"""The home page, and a project's runs with their filters and search."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Q, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.kinds import NoPivot, Pivot
from annotation.labels.access import labels_for
from annotation.models import Label
from annotation.selection.filters import RunFilter
from annotation.selection.listing import Listing
from memory.errors import Refused
from memory.store.access import get_project, projects_for, runs_for
from memory.store.models import Project, Run, StoredFinding
from memory.store.projects import ensure_project, free_name
from memory.store.search import Hit, first_hits
from studio.jobs.models import Job
from studio.jobs.queue import create_job, start
from studio.jobs.views import jobs_for
from studio.web.requests import Request, paginate

DEMO_NAME = "Demo"


def home(request: Request) -> HttpResponse:
    projects = projects_for(request.user).annotate(
        run_count=Count("runs"), failure_count=Count("runs", filter=Q(runs__outcome="failure"))
    )
    return render(request, "projects/home.html", {"projects": projects.order_by("name", "pk")})


@require_POST
def create_project(request: Request) -> HttpResponse:
    project, created = ensure_project(request.POST.get("name", ""), request.user)
    if not created:
        raise Refused(f"The name {project.slug!r} is taken. Choose another.")
    return redirect("project", project.slug)


@require_POST
@transaction.atomic
def open_demo(request: Request) -> HttpResponse:
    project = projects_for(request.user).filter(synthetic=True, name__startswith=DEMO_NAME).first()
    if project is None:
        project, _ = ensure_project(free_name(DEMO_NAME), request.user)
        project.synthetic = True
        project.save()
        start(create_job(request.user, project, "projects.load_demo", "Load the demo", {}))
    return redirect("project", project.slug)


SORT_COLUMNS = (("turns", "Turns"), ("tokens", "Tokens"), ("errors", "Errors"))
TABS = (("failure", "Failed"), ("success", "Succeeded"), ("unknown", "Unknown"))


class ListedRun(NamedTuple):
    run: Run
    hit: Hit | None
    finding_count: int
    verdicts: list[Label]


def run_list(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    listing = Listing(request.user, project, request.GET)
    page = paginate(request, listing.runs)
    everything = runs_for(request.user).filter(project=project)
    totals = everything.values_list("outcome").annotate(Count("pk"), Sum("tool_call_count"))
    outcomes = {outcome: count for outcome, count, _ in totals}
    matching = _matching(request.user, project, listing, outcomes)
    jobs = jobs_for(request.user).filter(project=project).defer("result", "parameters")
    newest = jobs.order_by("pk").last()
    context = {
        "project": project,
        "listing": listing,
        "page": page,
        "rows": _rows(request.user, list(page), listing),
        "outcomes": outcomes,
        "run_count": sum(outcomes.values()),
        "tool_call_count": sum(calls for _, _, calls in totals),
        "matching_count": sum(matching.values()),
        "outcome_tabs": [
            (key, title, matching.get(key, 0)) for key, title in TABS if key in outcomes
        ],
        "sort_columns": SORT_COLUMNS,
        "review_url": _review_url(request.user, project, listing, outcomes),
        "jobs": list(jobs.filter(state__in=Job.ACTIVE).order_by("pk")[:3]),
        "last_job": newest if newest and not newest.is_active else None,
    }
    return render(request, "projects/runs.html", context)


def _matching(
    user: User, project: Project, listing: Listing, outcomes: Mapping[str, int]
) -> Mapping[str, int]:
    """By outcome, the runs that its tab lists, since a tab keeps all the other filters."""
    others = {name: value for name, value in listing.chosen.items() if name != "outcome"}
    if not others:
        return outcomes
    runs = (listing.filter if others == listing.chosen else RunFilter(user, others, project)).qs
    return dict(runs.values_list("outcome").annotate(Count("pk")))


def _review_url(user: User, project: Project, listing: Listing, outcomes: Mapping[str, int]) -> str:
    """The first listed run that the user has not reviewed. With no filter, the first failure."""
    if not listing.chosen and "failure" in outcomes:
        listing = Listing(user, project, {"outcome": "failure", "sort": listing.sort})
    first = listing.filter.by_review(listing.runs, "review", "todo").first()
    return f"{reverse('run', args=[first.pk])}?{listing.run_query}" if first else ""


def _rows(user: User, runs: Sequence[Run], listing: Listing) -> list[ListedRun]:
    hits = first_hits(runs, listing.filter.query)
    findings = StoredFinding.objects.filter(run__in=runs)
    finding_counts = dict(findings.values_list("run").annotate(Count("pk")))
    verdicts = defaultdict(list)
    labels = labels_for(user).filter(run__in=runs, kind__in=(Pivot.kind, NoPivot.kind))
    for label in labels.order_by("-final", "pk"):
        verdicts[label.run_id].append(label)
    return [
        ListedRun(run, hits.get(run.pk), finding_counts.get(run.pk, 0), verdicts[run.pk])
        for run in runs
    ]
