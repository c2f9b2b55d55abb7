"""What any page that calls a model offers: request files, resuming, and a test of the server."""

from django.db import transaction
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from annotation.labels.access import owed_items
from memory.errors import Forbidden, NotFound, Refused
from memory.llm.probe import probe
from memory.store.access import get_project, require_role
from memory.store.models import Role
from studio.jobs import queue
from studio.jobs.models import Job
from studio.jobs.views import back, get_job
from studio.llm.forms import CappedForm
from studio.llm.outbox import request_lines
from studio.llm.reply_files import take_replies
from studio.llm.specs import model_names, model_spec
from studio.llm.spending import set_cap
from studio.web.requests import Request, cleaned


@require_GET
def download_requests(request: Request, job_id: int) -> StreamingHttpResponse:
    job = _model_job(request, job_id)
    owed = owed_items(request.user).filter(queue__project=job.project)
    if job.user != request.user and owed.exists():
        raise Forbidden("These requests may quote other people's labels. Finish your queue first.")
    name = f"requests-{job.pk}-round-{job.attempt}.jsonl"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(request_lines(job), "application/jsonl", headers=headers)


@require_POST
def upload_replies(request: Request, job_id: int) -> HttpResponse:
    job = _model_job(request, job_id)
    if not (files := request.FILES.getlist("replies")):
        raise Refused("Choose the file of replies first.")
    receipt = take_replies(job.project, files)
    receipt.missing = job.model_requests.filter(waiting=True).count()
    # A message would be gone as soon as the pass ends and reloads the page.
    job.parameters["receipt"] = {"text": str(receipt), "is_clean": receipt.is_clean}
    job.save(update_fields=["parameters"])
    # Another job may have asked for the same calls since, and then holds their replies.
    for paused in job.project.jobs.filter(pk__in={job.pk, *receipt.jobs}, state=Job.State.PAUSED):
        queue.retry(paused)
    return back(request, job)


@require_POST
def resume(request: Request, job_id: int) -> HttpResponse:
    job = _model_job(request, job_id)
    if not job.is_active:
        with transaction.atomic():
            set_cap(job, cleaned(CappedForm(request.POST))["cap"])
            queue.retry(job)
    return back(request, job)


@require_POST
def test_connection(request: Request, project_name: str) -> HttpResponse:
    get_project(request.user, project_name, Role.OWNER)
    chosen, names = request.POST.get("model", ""), model_names()
    results = [_tested(name) for name in ([chosen] if chosen in names else names or [""])]
    return render(request, "llm/tested.html", {"results": results})


def _tested(name: str) -> tuple[bool, str]:
    try:
        spec = model_spec(name)
        return True, f"{spec.model} answered in {probe(spec) / 1000:.1f} seconds."
    except Refused as refusal:
        return False, f"{name}: {refusal}" if name else str(refusal)


def _model_job(request: Request, job_id: int) -> Job:
    job = get_job(request.user, job_id)
    require_role(request.user, job.project, Role.OWNER)
    if not hasattr(job, "allowance"):
        raise NotFound(f"Job {job_id} calls no model. Try it again from the Jobs page.")
    return job
