"""The export page, and each version's own."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from annotation.datasets.changes import changed_inputs, changes
from annotation.datasets.kinds import what_it_needs
from annotation.diagnoses.decisions import standing_drafts
from annotation.diagnoses.drafts import drafts_among
from annotation.kinds import Pivot
from annotation.labels.access import labels_for
from annotation.labels.checks import Place, check_label, parse_body
from memory.errors import Refused
from memory.store.access import get_project, get_run
from memory.store.models import Project, Role
from studio.datasets import downloads
from studio.datasets.access import datasets_for, get_dataset, is_blinded
from studio.datasets.forms import RecipeForm
from studio.datasets.goals import GOALS
from studio.datasets.jobs import BUILD, export_job
from studio.datasets.preview import pivot_outlook, preview
from studio.datasets.run_filter import controls
from studio.datasets.showing import length_bars, sample
from studio.datasets.versions import delete_files, latest_like
from studio.jobs.models import Job
from studio.jobs.queue import start
from studio.jobs.views import jobs_for
from studio.web.requests import Request, number, paginate

VERSIONS_PER_PAGE = 4
PIVOT_FIELDS = ("category", "evidence_turn", "reminder")


def export_page(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    if request.method == "POST":
        recipe = RecipeForm(request.user, project, request.POST).recipe()
        start(export_job(request.user, project, recipe))
        query = request.POST.copy()
        query.pop("csrfmiddlewaretoken", None)
        return redirect(reverse("datasets", args=[project.slug], query=query))

    labels = labels_for(request.user).filter(project=project)
    has_drafts = standing_drafts(labels).exists()
    # Drafts are the only labels that the demo comes with.
    if not request.GET and project.synthetic and has_drafts:
        return redirect(f"{request.path}?include_drafts=on")
    form = RecipeForm(request.user, project, request.GET)
    jobs = jobs_for(request.user).filter(project=project, kind=BUILD).order_by("-pk")
    versions = datasets_for(request.user, project).order_by("-version")
    context = {
        "project": project,
        "form": form,
        "goals": GOALS,
        "run_filter": controls(request.user, project, form.runs),
        "active_jobs": jobs.filter(state__in=Job.ACTIVE),
        "own_job": jobs.filter(user=request.user).first(),
        "page": paginate(request, versions, VERSIONS_PER_PAGE),
        "blinded": is_blinded(request.user, project),
        "has_runs": project.runs.exists(),
        "has_labels": labels.exists(),
        "has_drafts": has_drafts,
        "successes": project.runs.filter(outcome="success").count(),
    }
    return render(request, "datasets/export.html", context | _previewed(request, project, form))


def _previewed(request: Request, project: Project, form: RecipeForm) -> dict[str, Any]:
    try:
        found = preview(request.user, project, form.recipe())
    except Refused as refusal:
        return {"refusal": str(refusal)}
    manifest = found.manifest
    last = latest_like(manifest.recipe, datasets_for(request.user, project))
    compare = changes if found.complete else changed_inputs
    return {
        "preview": found,
        "manifest": manifest,
        "needs": what_it_needs(manifest.recipe),
        "lengths": length_bars(manifest),
        "samples": [sample(finished) for finished in found.samples],
        "earlier": last,
        "changes": compare(last.manifest, manifest) if last else [],
    }


@require_POST
def pivot_rows(request: Request, run_id: int) -> JsonResponse:
    """For a `draft`, or for a pivot as its form stands, saved or not. Nothing is stored."""
    run, form = get_run(request.user, run_id, Role.REVIEWER), request.POST
    if "draft" in form:
        drafts = drafts_among(labels_for(request.user)).filter(run=run, kind=Pivot.kind)
        draft = get_object_or_404(drafts, pk=number(form, "draft"))
        pivot, turn = draft.says, draft.turn or 0
    else:
        fields = {name: form[name] for name in PIVOT_FIELDS if form.get(name)}
        pivot, turn = parse_body(Pivot.kind, fields), number(form, "turn")
        check_label(pivot, Place(run, turn))
    assert isinstance(pivot, Pivot)
    context = {"outlook": pivot_outlook(request.user, run, turn, pivot)}
    return JsonResponse({"html": render_to_string("datasets/pivot_rows.html", context)})


@require_safe
def dataset_page(request: Request, dataset_id: int) -> HttpResponse:
    dataset = get_dataset(request.user, dataset_id)
    manifest = dataset.manifest
    older = datasets_for(request.user, dataset.project).filter(version__lt=dataset.version)
    earlier = latest_like(manifest.recipe, older)
    context = {
        "project": dataset.project,
        "dataset": dataset,
        "manifest": manifest,
        "lengths": length_bars(manifest),
        "earlier": earlier,
        "changes": changes(earlier.manifest, manifest) if earlier else [],
        "recipe_query": RecipeForm.query_for(manifest.recipe),
    }
    return render(request, "datasets/dataset.html", context)


@require_safe
def download(request: Request, dataset_id: int) -> HttpResponseBase:
    return downloads.download(get_dataset(request.user, dataset_id), request.GET.get("file", ""))


@require_POST
def delete(request: Request, dataset_id: int) -> HttpResponse:
    delete_files(request.user, get_dataset(request.user, dataset_id))
    return redirect("dataset", dataset_id)
