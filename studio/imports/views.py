"""The import page, an import's report, and downloads."""

from pathlib import PurePosixPath
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.labels.access import owed_items
from memory.errors import Conflict, Forbidden, NotFound, Refused
from memory.grades import outcome_table
from memory.store.access import get_project, get_run, require_role
from memory.store.batches import name_after
from memory.store.mappings import keep_mapping, mappings_of, remove_mapping
from memory.store.models import Project, Role, SourceFile
from memory.store.originals import read_original
from memory.store.outcome_import import set_outcomes
from memory.store.projects import MAX_NAME_LENGTH, ensure_project, free_name, slug_of
from memory.text.storable import storable
from studio.imports import downloads, unmapped
from studio.imports.arriving import arrivals
from studio.imports.enqueue import KIND, originals_job, upload_job
from studio.imports.known import projects_holding
from studio.imports.live import why_no_runs
from studio.imports.report import headline
from studio.imports.rereading import originals_of
from studio.jobs.models import Job
from studio.jobs.queue import start
from studio.jobs.views import get_job, jobs_for
from studio.web.requests import Request, go_to, optional_number, paginate, public_url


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
        "has_originals": project.runs.exclude(source_file=None).exists(),
        "mappings": list(zip(mappings_of(project), project.mappings, strict=True)),
        "api_url": public_url(request, reverse("home")) + "api/v1/",
        "why_no_runs": why_no_runs(project),
        "traces_url": public_url(request, reverse("api-traces", args=[project.slug])),
    }
    return render(request, "imports/import.html", context)


@require_POST
def upload(request: Request, project_name: str = "") -> HttpResponse:
    """Without a project, one is made and named after the upload, unless one has its runs."""
    project = get_project(request.user, project_name, Role.REVIEWER) if project_name else None
    files = request.FILES.getlist("files")
    if not files:
        raise Refused("No file was chosen. Choose files or a folder of runs.")
    # Django keeps only a file's last name, so the page sends each one's folders separately.
    paths = request.POST.getlist("paths")
    names = paths if len(paths) == len(files) else [file.name or "" for file in files]
    named = list(zip(names, files, strict=True))
    if not (project or "another" in request.GET) and (
        known := projects_holding(request.user, named)
    ):
        return render(request, "imports/known.html", {"projects": known})
    project = project or _project_for(request, names[0])
    job = start(upload_job(request.user, project, named, batch=request.POST.get("batch", "")))
    return go_to(request, reverse("import-report", args=[job.pk]))


def _project_for(request: Request, path: str) -> Project:
    name = path.lstrip("./").partition("/")[0].partition(".")[0][: MAX_NAME_LENGTH // 2]
    usable = name.isprintable() and 0 < len(slug_of(name)) <= MAX_NAME_LENGTH // 2
    return ensure_project(free_name(name if usable else "Runs"), request.user)[0]


def report(request: Request, job_id: int) -> HttpResponse:
    job = _get_import(request, job_id)
    context = {"project": job.project, "job": job, "headline": job.result and headline(job.result)}
    return render(request, "imports/report.html", context)


def _get_import(request: Request, job_id: int) -> Job:
    job = get_job(request.user, job_id)
    if job.kind != KIND:
        raise NotFound(f"Job {job_id} is not an import.")
    return job


def arrival_stamp(request: Request, project_name: str) -> HttpResponse:
    return JsonResponse(arrivals(get_project(request.user, project_name)))


def mapping_page(request: Request, job_id: int) -> HttpResponse:
    job, original, notes = _unmapped_of(request, job_id)
    if request.method == "POST":
        text = request.POST.get("mapping", "")
        tried = unmapped.preview(original, notes[0]["member"], text)
        if not tried.found:
            why = "".join(f" {problem}" for problem in tried.problems[:1])
            raise Refused(f"This mapping reads no run, so it was not kept.{why}")
        keep_mapping(job.project, text)
        ids = list(dict.fromkeys(note["original"] for note in notes))
        batch = next(iter(job.result["batches"]), job.parameters.get("batch", ""))
        batch = batch or name_after(job.title.removeprefix("Import "))
        again = start(originals_job(request.user, job.project, ids, batch=batch))
        return go_to(request, reverse("import-report", args=[again.pk]))
    records = unmapped.first_records(original, notes[0]["member"])
    is_retry = "originals" in job.parameters and job.project.mappings
    context = {
        "project": job.project,
        "job": job,
        "file": notes[0]["file"],
        "others": len(notes) - 1,
        "sample": unmapped.sample_of(records),
        "text": job.project.mappings[0] if is_retry else unmapped.first_guess(records),
    }
    return render(request, "imports/mapping.html", context)


@require_POST
def mapping_preview(request: Request, job_id: int) -> HttpResponse:
    _, original, notes = _unmapped_of(request, job_id)
    text = request.POST.get("mapping", "")
    context: dict[str, Any] = {}
    try:
        context["preview"] = unmapped.preview(original, notes[0]["member"], text)
    except Refused as refusal:
        is_unfinished = '"?"' in text and "$.roles" in str(refusal)
        hint = "In `roles`, replace each ? with user, assistant, tool or system."
        context["error"] = hint if is_unfinished else str(refusal)
    return render(request, "imports/preview.html", context)


def _unmapped_of(request: Request, job_id: int) -> tuple[Job, SourceFile, list[dict[str, Any]]]:
    """The import, the first file that it could not read, and its notes on all such files."""
    job = _get_import(request, job_id)
    is_own = job.user_id == request.user.pk
    require_role(request.user, job.project, Role.REVIEWER if is_own else Role.OWNER)
    notes = job.result.get("unmapped", [])
    kept = job.project.source_files.in_bulk([note["original"] for note in notes])
    if not (notes := [note for note in notes if note["original"] in kept]):
        raise Conflict("This import has no file that waits for a mapping. Import the file again.")
    original = kept[notes[0]["original"]]
    # Whoever sent a file has seen it.
    if not is_own or "originals" in job.parameters:
        _check_not_blind(request, original)
    return job, original, notes


@require_POST
def change_mapping(request: Request, project_name: str) -> HttpResponse:
    """Add one, or replace or remove the one that `was` there."""
    project = get_project(request.user, project_name, Role.REVIEWER)
    was, is_removal = request.POST.get("was"), "remove" in request.POST
    with transaction.atomic():
        if was:
            remove_mapping(project, was)
        if not is_removal:
            keep_mapping(project, request.POST.get("mapping", ""))
    done = "removed" if is_removal else "kept"
    messages.success(request, f"The mapping was {done}. Stored runs change only when read again.")
    return redirect("import", project.slug)


@require_POST
def reread(request: Request, project_name: str) -> HttpResponse:
    """All the project's files, that of one `run`, or those of the runs of one `import`."""
    project = get_project(request.user, project_name, Role.OWNER)
    run_ids = None
    if run_id := optional_number(request.POST, "run"):
        run_ids = [run_id]
    elif job_id := optional_number(request.POST, "import"):
        run_ids = _get_import(request, job_id).result.get("runs", [])
    if not (originals := originals_of(project, run_ids)):
        raise Refused("There is no original file to read again.")
    job = start(originals_job(request.user, project, originals))
    return go_to(request, reverse("import-report", args=[job.pk]))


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
    _check_not_blind(request, run.source_file)
    name = "".join(filter(str.isprintable, PurePosixPath(run.source_file.name).name))
    sent = downloads.attachment(read_original(run.source_file), name, "application/octet-stream")
    # Behind a proxy that speaks HTTP/1.0, nothing else tells a client that it got only a part.
    sent["Content-Length"] = run.source_file.size
    return sent


def _check_not_blind(request: Request, original: SourceFile) -> None:
    if owed_items(request.user).filter(run__source_file=original).exists():
        raise Forbidden(
            "This file may hold labels on runs that you still have to review. "
            "Finish your queues first."
        )
