"""The home page: a person's projects, and the ways to start one."""

from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from memory.errors import Refused
from memory.store.access import projects_for
from memory.store.models import Project
from memory.store.projects import ensure_project, slug_of
from studio.jobs.queue import create_job, start
from studio.web import Request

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


def free_name(wanted: str) -> str:
    """`wanted`, with a number after it if a project has that name."""
    name, number = wanted, 1
    while Project.objects.filter(slug=slug_of(name)).exists():
        number += 1
        name = f"{wanted} {number}"
    return name
