"""The home page, and a project's runs with their filters and search."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.labels.access import has_labels
from annotation.labels.notes import NoteHit, note_hits
from annotation.selection.listing import Listing
from annotation.selection.requests import distinct_requests
from memory.errors import Refused
from memory.store.access import get_project, projects_for
from memory.store.models import MetadataValue, Project, Run
from memory.store.projects import ensure_project, free_name
from memory.store.search import Hit, first_hits
from studio.jobs import refreshing
from studio.jobs.models import Job
from studio.jobs.queue import active_kinds, create_job, start
from studio.jobs.views import jobs_for
from studio.projects.columns import Cell, Column, columns_for, name_width
from studio.projects.controls import filter_selects, metadata_facets, outcome_tabs, totals_of
from studio.suggestions.steps import offer_to_diagnose, waiting_drafts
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


class ListedRun(NamedTuple):
    run: Run
    hit: Hit | NoteHit | None
    request: str
    cells: list[tuple[Column, list[Cell]]]


def run_list(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    listing = Listing(request.user, project, request.GET)
    outcomes, tool_calls = totals_of(project)
    tabs = outcome_tabs(project, listing, outcomes)
    count = next((tab.runs for tab in tabs if tab.is_current), None)
    page = paginate(request, listing.runs, count=count)
    runs = list(page)
    jobs = jobs_for(request.user).filter(project=project).defer("result", "parameters")
    newest = jobs.exclude(kind=refreshing.KIND, state=Job.State.DONE).order_by("-pk").first()
    columns = columns_for(listing, runs)
    context = {
        "project": project,
        "listing": listing,
        "page": page,
        "columns": columns,
        "columns_width": sum(column.pixels for column in columns),
        "spare_width": sum(column.pixels for column in columns if column.is_spare),
        "name_width": name_width(runs),
        "rows": _rows(runs, listing, columns),
        "outcomes": outcomes,
        "run_count": sum(outcomes.values()),
        "tool_call_count": tool_calls,
        "tabs": tabs,
        "selects": (selects := filter_selects(project, listing)),
        "has_control": ["q", *(select.name for select in selects)],
        "has_metadata": MetadataValue.objects.filter(run__in=runs).exists(),
        "review_url": _review_url(request.user, project, listing, outcomes),
        "waiting": waiting_drafts(listing),
        "offer": offer_to_diagnose(request.user, project, listing),
        "shows_commonest": listing.chosen in ({}, {"outcome": "failure"}) and page.number == 1,
        "jobs": list(jobs.filter(state__in=Job.ACTIVE).order_by("pk")[:3])
        if active_kinds(project)
        else [],
        "last_job": newest if newest and not newest.is_active else None,
    }
    return render(request, "projects/runs.html", context)


def metadata_filters(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    listing = Listing(request.user, project, request.GET)
    context = {"project": project, "listing": listing, "facets": metadata_facets(listing)}
    return render(request, "projects/metadata.html", context)


def _review_url(user: User, project: Project, listing: Listing, outcomes: Mapping[str, int]) -> str:
    """The first listed run that the user has not reviewed. With no filter, the first failure."""
    if not listing.chosen and "failure" in outcomes:
        listing = Listing(user, project, {"outcome": "failure", "sort": listing.sort})
    unreviewed = listing.runs
    if has_labels(project):
        unreviewed = listing.filter.by_review(unreviewed, "review", "todo")
    first = unreviewed.values_list("pk", flat=True).first()
    return f"{reverse('run', args=[first])}?{listing.run_query}" if first else ""


def _rows(runs: Sequence[Run], listing: Listing, columns: Sequence[Column]) -> list[ListedRun]:
    query = listing.filter.query
    hits: dict[int, Hit | NoteHit] = dict(first_hits(runs, query))
    if query and (noted := [run for run in runs if run.pk not in hits]):
        hits |= note_hits(listing.filter.labels.filter(run__in=noted), query)
    requests = distinct_requests([run for run in runs if run.pk not in hits])
    return [
        ListedRun(
            run,
            hits.get(run.pk),
            requests.get(run.pk, ""),
            [(column, column.cells.get(run.pk, [])) for column in columns],
        )
        for run in runs
    ]
