"""The pages that say what a deletion would do, and do it once it is confirmed."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from memory.store.access import get_project, get_run
from memory.store.models import Role
from memory.store.projects import slug_of
from studio.deletion import consequences, deleting
from studio.web.requests import Request


@require_http_methods(["GET", "HEAD", "POST"])
def delete_run(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id, Role.OWNER)
    found = consequences.of_run(run)
    if request.method != "POST":
        context = {"project": run.project, "run": run, "consequences": found}
        return render(request, "deletion/run.html", context)
    _report(request, f"Deleted {run}.", deleting.delete_run(request.user, run))
    if names := ", ".join(dataset.name for dataset in found.datasets):
        messages.warning(
            request, f"Its text is still in {names}. An owner can delete those files under Export."
        )
    return redirect("project", run.project.slug)


@require_http_methods(["GET", "HEAD", "POST"])
def delete_project(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    is_attempt = request.method == "POST"
    if is_attempt and slug_of(request.POST.get("confirm", "")) == project.slug:
        warning = deleting.delete_project(request.user, project)
        _report(request, f"Deleted the project {project.name}.", warning)
        return redirect("home")
    context = {
        "project": project,
        "consequences": consequences.of_project(project),
        "mistyped": is_attempt,
    }
    return render(request, "deletion/project.html", context, status=400 if is_attempt else 200)


def _report(request: Request, done: str, warning: str) -> None:
    level = messages.WARNING if warning else messages.SUCCESS
    messages.add_message(request, level, f"{done} {warning}".strip())
