"""The import page, an import's report, and downloads."""

from pathlib import PurePosixPath

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.labels.access import owed_items
from memory.errors import Forbidden, NotFound, Refused
from memory.grades import outcome_table
from memory.store.access import get_project, get_run
from memory.store.models import Project, Role
from memory.store.originals import read_original
from memory.store.outcome_import import set_outcomes
from memory.store.projects import MAX_NAME_LENGTH, ensure_project, free_name, slug_of
from memory.text.storable import storable
from studio.imports import downloads
from studio.imports.enqueue import KIND, upload_job
from studio.imports.live import why_no_runs
from studio.imports.report import headline
from studio.jobs.queue import start
from studio.jobs.views import get_job, jobs_for
from studio.web.requests import Request, go_to, paginate, public_url


def import_page(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    page = paginate(
        request, jobs_for(request.user).filter(project=project, kind=KIND).order_by("-pk"), 10
    )
    context = {
        "project": project,
        "page": page,
        "imports": [(job, headline(job.result) if job.result else "") for job in page],
        "unknown": project.runs.filter(outcome="unknown", invalid="").count(),
        "has_runs": project.runs.exists(),
        "api_url": public_url(request, reverse("home")) + "api/v1/",
        "why_no_runs": why_no_runs(project),
        "traces_url": public_url(request, reverse("api-traces", args=[project.slug])),
    }
    return render(request, "imports/import.html", context)


@require_POST
def upload(request: Request, project_name: str = "") -> HttpResponse:
    """Without a project, one is made and named after what was uploaded."""
    project = get_project(request.user, project_name, Role.REVIEWER) if project_name else None
    files = request.FILES.getlist("files")
    if not files:
        raise Refused("No file was chosen. Choose files or a folder of runs.")
    # Django keeps only a file's last name, so the page sends each one's folders separately.
    paths = request.POST.getlist("paths")
    names = paths if len(paths) == len(files) else [file.name or "" for file in files]
    project = project or _project_for(request, names[0])
    named = list(zip(names, files, strict=True))
    job = start(upload_job(request.user, project, named, batch=request.POST.get("batch", "")))
    return go_to(request, reverse("import-report", args=[job.pk]))


def _project_for(request: Request, path: str) -> Project:
    name = path.lstrip("./").partition("/")[0].partition(".")[0][: MAX_NAME_LENGTH // 2]
    usable = name.isprintable() and 0 < len(slug_of(name)) <= MAX_NAME_LENGTH // 2
    return ensure_project(free_name(name if usable else "Runs"), request.user)[0]


def report(request: Request, job_id: int) -> HttpResponse:
    job = get_job(request.user, job_id)
    if job.kind != KIND:
        raise NotFound(f"Job {job_id} is not an import.")
    context = {"project": job.project, "job": job, "headline": job.result and headline(job.result)}
    return render(request, "imports/report.html", context)


@require_POST
def upload_outcomes(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.REVIEWER)
    file = request.FILES.get("file")
    if file is None:
        raise Refused("No file was chosen. Choose a CSV file of outcomes.")
    content = file.read(outcome_table.MAX_BYTES + 1)
    result = set_outcomes(project, request.user, storable(file.name or ""), content)
    return render(request, "imports/outcomes.html", {"project": project, "result": result})


def download_outcomes(request: Request, project_name: str) -> HttpResponseBase:
    project = get_project(request.user, project_name)
    table = downloads.outcome_table(project.runs.order_by("pk"))
    return downloads.attachment([table], f"{project.slug}-outcomes.csv", "text/csv; charset=utf-8")


def download_runs(request: Request, project_name: str) -> HttpResponseBase:
    return downloads.of_project(request.user, get_project(request.user, project_name), request.GET)


def download_run(request: Request, run_id: int) -> HttpResponseBase:
    return downloads.of_run(request.user, get_run(request.user, run_id), request.GET)


def download_original(request: Request, run_id: int) -> HttpResponseBase:
    """For owners, as the file may hold labels that a reviewer must not see yet."""
    run = get_run(request.user, run_id, Role.OWNER)
    if run.source_file is None:
        raise NotFound(f"Run {run_id} did not come from a file.")
    if owed_items(request.user).filter(run__source_file=run.source_file).exists():
        raise Forbidden(
            "This file may hold labels on runs that you still have to review. "
            "Finish your queues first."
        )
    name = "".join(filter(str.isprintable, PurePosixPath(run.source_file.name).name))
    sent = downloads.attachment(read_original(run.source_file), name, "application/octet-stream")
    # Behind a proxy that speaks HTTP/1.0, nothing else tells a client that it got only a part.
    sent["Content-Length"] = run.source_file.size
    return sent
