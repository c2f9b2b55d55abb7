"""The page from which a model is asked for drafts, and which shows how suggestions are doing."""

from typing import Any

from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from annotation.agreement.acceptance import Acceptance, acceptance_in
from annotation.agreement.loading import opinions_in
from annotation.diagnoses.drafts import VERDICTS
from annotation.labels.access import labels_for
from annotation.selection.listing import Listing
from annotation.suggestions.lessons import lessons
from annotation.suggestions.project import hit_rate
from annotation.suggestions.titles import shifts
from memory.store.access import get_project
from memory.store.id_lists import looked_up
from memory.store.models import Project, Role
from studio.jobs.queue import start
from studio.llm.forms import ModelChoiceForm
from studio.llm.specs import UNNAMED, file_model, model_names, model_spec
from studio.suggestions import jobs
from studio.suggestions.draft_list import draft_list
from studio.suggestions.steps import waiting_drafts
from studio.web.requests import Request

SHOWN_SIGNALS = 30


@require_http_methods(["GET", "POST"])
def overview(request: Request, project_name: str) -> HttpResponse:
    """The query string is that of a list of runs."""
    user, asking = request.user, request.method == "POST"
    project = get_project(user, project_name, Role.OWNER if asking else Role.VIEWER)
    listing = Listing(user, project, request.GET)
    form = ModelChoiceForm(project, request.POST if asking else None)
    if form.is_valid():
        runs = jobs.undrafted(project, listing.runs, form.cleaned_data["model"])
        start(jobs.judging_job(user, project, runs, **form.cleaned_data))
        address = reverse("suggestions", args=[project.slug])
        return redirect(f"{address}?{listing.query_string}".removesuffix("?"))

    context = {
        "project": project,
        "form": form,
        "chips": listing.chips(besides=()),
        "costs": (costs := _costs(project, listing)),
        "has_unread": any(count for _, count, _ in costs),
        "unnamed": UNNAMED,
        "job": project.jobs.filter(kind=jobs.KIND).order_by("pk").last(),
        "waiting": waiting_drafts(listing),
        "acceptance": _acceptance(user, project),
        "listing": listing,
        **draft_list(request, project, listing),
        **_about_the_rules(user, project),
    }
    return render(request, "suggestions/overview.html", context, status=400 if asking else 200)


def _costs(project: Project, listing: Listing) -> list[tuple[str, int, int]]:
    """For each model, the runs that it has yet to read and the tokens that they would take."""
    costs = []
    for name in model_names() or [file_model(project)]:
        runs = jobs.undrafted(project, listing.runs, name)
        costs.append((model_spec(name).model, runs.count(), jobs.estimate(runs, name).tokens))
    return costs


def _acceptance(user: User, project: Project) -> list[Acceptance]:
    """Only on a run with a draft and a person's verdict can an opinion have passed one over."""
    labels = labels_for(user, withdrawn_too=True).filter(project=project)
    verdicts = labels.filter(kind__in=VERDICTS)
    drafted = verdicts.filter(run__in=looked_up(verdicts.filter(origin="model"), "run"))
    reviewed = labels.filter(run__in=looked_up(drafted.filter(origin="person"), "run"))
    return acceptance_in(labels, opinions_in(project, reviewed))


def _about_the_rules(user: User, project: Project) -> dict[str, Any]:
    taught = lessons(user, project)
    return {
        "hits": hit_rate(user, project),
        "learned_from": len(taught.labels),
        "shifts": shifts(taught.weights(without_fold=None))[:SHOWN_SIGNALS],
    }
