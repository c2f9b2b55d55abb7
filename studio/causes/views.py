"""A project's causes, each one's runs, the forms that change them, and the report."""

from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_POST

from annotation.causes import editing
from annotation.causes.asking import estimate_grouping
from annotation.causes.grouping import NAME_LENGTH
from annotation.selection.listing import Listing
from memory.errors import Refused
from memory.store.access import get_project
from memory.store.models import Project, Role
from memory.text.prose import counted
from studio.causes import jobs
from studio.causes.documents import FORMATS
from studio.causes.examples import best_members, examples_of, turn_of
from studio.causes.report import build_report
from studio.causes.summary import CauseSummary
from studio.jobs.queue import start
from studio.llm.forms import ModelChoiceForm
from studio.llm.specs import file_model, model_spec
from studio.web.requests import Request, number, paginate

EXAMPLES_SHOWN = 3


class GroupingForm(ModelChoiceForm):
    regroup = forms.BooleanField(required=False)


@require_http_methods(["GET", "POST"])
def cause_list(request: Request, project_name: str) -> HttpResponse:
    """The query string is that of a list of runs."""
    user, asking = request.user, request.method == "POST"
    project = get_project(user, project_name, Role.OWNER if asking else Role.VIEWER)
    form = GroupingForm(project, request.POST if asking else None)
    if form.is_valid():
        if not (job := jobs.grouping_job(user, project, **form.cleaned_data)):
            raise Refused("A model or a person has sorted every failure already.")
        start(job)
        return redirect("causes", project.slug)
    listing = Listing(user, project, request.GET)
    summary = CauseSummary(user, project, listing.filter.qs)
    figures = [summary.figures(cause, summary.compared_batches) for cause in summary.causes]
    spec = model_spec(file_model(project))
    new, loose = (len(jobs.unsorted(summary.grouping, regroup)) for regroup in (False, True))
    context = {
        "project": project,
        "listing": listing,
        "chips": listing.chips(besides=("batch",)),
        "batches": list(project.batches.reverse()),
        "summary": summary,
        "causes": figures,
        "largest": max((len(cause.runs) for cause in figures), default=1),
        "undiagnosed": sum(not m.failure.notes for c in summary.causes for m in c.members),
        "is_kept": any(cause.row.pk for cause in summary.grouping.causes),
        "form": form,
        "job": project.jobs.filter(kind=jobs.KIND).order_by("pk").last(),
        "new": new,
        "new_tokens": estimate_grouping(spec, new).tokens,
        "loose": loose,
        "loose_tokens": estimate_grouping(spec, loose).tokens,
    }
    return render(request, "causes/list.html", context, status=400 if asking else 200)


def cause_page(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    summary = CauseSummary(request.user, project, project.runs.all())
    cause = summary.grouping.get(request.GET.get("cause", ""))
    page = paginate(request, cause.members)
    runs = project.runs.in_bulk([member.failure.run for member in page])
    context = {
        "project": project,
        "cause": summary.figures(cause, summary.compared_batches),
        "is_kept": cause.row.pk is not None,
        "is_blind": summary.grouping.is_blind,
        "traits": summary.traits(cause),
        "examples": examples_of(best_members(cause, EXAMPLES_SHOWN)),
        "others": [other for other in summary.grouping.causes if other is not cause],
        "page": page,
        "rows": [(runs.get(m.failure.run), m, turn_of(m.failure)) for m in page],
        "name_length": NAME_LENGTH,
        "description_length": editing.DESCRIPTION_LENGTH,
    }
    return render(request, "causes/cause.html", context)


@require_POST
def change_cause(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.REVIEWER)
    key, told = _change(request, project, request.GET.get("cause", ""), request.POST)
    messages.success(request, told)
    if not key:
        return redirect("causes", project.slug)
    return redirect(f"{reverse('cause', args=[project.slug])}?{urlencode({'cause': key})}")


def _change(request: Request, project: Project, cause: str, form: QueryDict) -> tuple[str, str]:
    """The key of the cause to show next, if any, and what to tell the user."""
    by, name, into = (request.user, project), form.get("name", ""), form.get("into", "")
    runs = [number({"run": run}, "run") for run in form.getlist("run")]
    these = counted(len(runs), "run")
    match form.get("action"):
        case "rename":
            return editing.rename(*by, cause, name, form.get("description")), "Saved."
        case "merge":
            return editing.merge(*by, cause, into), "Merged into this cause."
        case "confirm":
            return editing.move(*by, runs, cause), f"Confirmed {these}."
        case "move" if into:
            key = editing.move(*by, runs, into)
            return cause if project.causes.filter(key=cause) else key, f"Moved {these}."
        case "move":
            raise Refused("Choose the cause to move them to.")
        case "split":
            return editing.split(*by, runs, name), f"Made this cause of {these}."
        case "dissolve":
            editing.dissolve(*by, cause)
            return "", "Dissolved. Its runs are grouped by their reasons and notes again."
    raise Refused("Say what to do with the cause.")


@require_POST
def regroup(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    editing.regroup(request.user, project)
    messages.success(request, "Regrouped by reasons and likeness. People's edits are kept.")
    return redirect("causes", project.slug)


def download_report(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    if (ending := request.GET.get("as", "html")) not in FORMATS:
        raise Refused("A report is `html` or `md`.")
    report = build_report(request.user, project, Listing(request.user, project, request.GET))
    media_type, write = FORMATS[ending]
    response = HttpResponse(write(report), f"{media_type}; charset=utf-8")
    name = f"{project.slug}-causes.{ending}"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response
