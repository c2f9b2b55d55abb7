"""The jobs page, and the progress that other pages show."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from annotation.labels.access import owed_items, takes_part_in_queues
from memory.errors import NotFound
from memory.store.access import get_project, require_role, within_reach
from memory.store.models import Role
from studio.jobs import queue
from studio.jobs.models import Job
from studio.web.requests import Request, paginate


def jobs_for(user: User) -> QuerySet[Job]:
    """A failed export tells what it dropped and why, so blindness hides other people's."""
    jobs = Job.objects.filter(within_reach(user), parent=None)
    if not takes_part_in_queues(user):
        return jobs
    blind_in = owed_items(user).values("queue__project")
    telling = Q(kind="datasets.build", state=Job.State.FAILED, project__in=blind_in)
    return jobs.filter(Q(user=user) | ~telling)


def get_job(user: User, job_id: int) -> Job:
    job = jobs_for(user).select_related("project").filter(pk=job_id).first()
    if job is None:
        raise NotFound(f"There is no job {job_id} in any project that you are a member of.")
    return job


def job_list(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    jobs = jobs_for(request.user).filter(project=project).select_related("user", "allowance")
    page = paginate(request, jobs.defer("result", "parameters").order_by("-pk"))
    context = {
        "project": project,
        "page": page,
        "busy": any(job.is_active for job in page),
    }
    return render(request, "jobs/list.html", context)


def job_progress(request: Request, job_id: int) -> HttpResponse:
    job = get_job(request.user, job_id)
    if request.htmx and not job.is_active:
        return HttpResponseClientRefresh()
    return render(request, "jobs/progress.html", {"job": job})


@require_POST
def cancel_job(request: Request, job_id: int) -> HttpResponse:
    job = job_to_steer(request.user, job_id)
    queue.cancel(job)
    return back(request, job)


@require_POST
def retry_job(request: Request, job_id: int) -> HttpResponse:
    job = job_to_steer(request.user, job_id)
    if not job.is_active:
        queue.retry(job)
    return back(request, job)


def back(request: Request, job: Job) -> HttpResponse:
    """To the page that `?next=` names, if it is one of ours, and otherwise to the jobs page."""
    page = request.GET.get("next", "")
    if page.startswith("/") and url_has_allowed_host_and_scheme(page, allowed_hosts=None):
        return HttpResponseRedirect(page)
    return redirect("jobs", job.project.slug)


def job_to_steer(user: User, job_id: int) -> Job:
    job = get_job(user, job_id)
    require_role(user, job.project, Role.REVIEWER if job.user_id == user.pk else Role.OWNER)
    return job
