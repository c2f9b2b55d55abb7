"""The page that shows how suggestions are doing, and from which a model is asked for its own."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from annotation.suggestions.lessons import lessons
from annotation.suggestions.project import hit_rate
from annotation.suggestions.titles import shifts
from memory.store.access import get_project, runs_for
from memory.store.models import Role
from studio.jobs.queue import start
from studio.llm.forms import ModelChoiceForm
from studio.llm.specs import model_choices
from studio.suggestions import jobs
from studio.web.requests import Request

SHOWN_SIGNALS = 30


@require_http_methods(["GET", "POST"])
def overview(request: Request, project_name: str) -> HttpResponse:
    user, asking = request.user, request.method == "POST"
    project = get_project(user, project_name, Role.OWNER if asking else Role.VIEWER)
    form = ModelChoiceForm(project, request.POST if asking else None)
    runs = runs_for(user).filter(project=project)
    if form.is_valid():
        left = jobs.undrafted(project, runs, form.cleaned_data["model"])
        start(jobs.judging_job(user, project, left, **form.cleaned_data))
        return redirect("suggestions", project.slug)

    taught = lessons(user, project)
    waiting = {name: jobs.undrafted(project, runs, name) for name, _ in model_choices()}
    context = {
        "project": project,
        "hits": hit_rate(user, project),
        "learned_from": len(taught.labels),
        "shifts": shifts(taught.weights(without_fold=None))[:SHOWN_SIGNALS],
        "form": form,
        "costs": [
            (name, runs.count(), jobs.estimate(runs, name).tokens) for name, runs in waiting.items()
        ],
        "job": project.jobs.filter(kind=jobs.KIND).order_by("pk").last(),
    }
    return render(request, "suggestions/overview.html", context, status=400 if asking else 200)
