"""The page with a project's pass marks, and with which of its tools change things."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from msgspec.structs import asdict, replace

from memory.grades.settings import PassMark
from memory.store.access import get_project
from memory.store.grading import score_ranges, tools_of, unsettled_runs
from memory.store.models import Project, Role
from memory.text.prose import counted
from studio.grades.forms import PassMarkForm
from studio.grades.saving import change_grading, with_pass_mark, without_pass_mark
from studio.web.requests import Request

TOOL_FIELD = "tool:"


@require_safe
def grading(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    rules = project.grading.pass_marks
    initial = asdict(rules[0]) | {"at_most": "1" * rules[0].at_most} if rules else {}
    return _page(request, project, PassMarkForm(score_ranges(project.runs.all()), initial=initial))


@require_POST
def set_pass_mark(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.REVIEWER)
    form = PassMarkForm(score_ranges(project.runs.all()), request.POST)
    if "remove" in request.POST:
        wanted = without_pass_mark(project.grading, request.POST["remove"])
    elif form.is_valid():
        wanted = with_pass_mark(project.grading, PassMark(**form.cleaned_data))
    else:
        return _page(request, project, form, status=400)
    changed = change_grading(request.user, project, wanted)
    messages.success(request, f"Saved. {counted(changed, 'outcome')} changed.")
    return redirect("project" if "asked" in request.POST else "grading", project.slug)


@require_POST
def set_tools(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.REVIEWER)
    tools = dict(project.grading.tools)
    for name, effect in tools_of(project).items():
        chosen = request.POST.get(TOOL_FIELD + name)
        # A guess that was left as it stood stays a guess.
        if chosen in ("changes", "reads") and (chosen == "changes") != effect.changes:
            tools[name] = chosen == "changes"
    change_grading(request.user, project, replace(project.grading, tools=tools))
    messages.success(request, "Saved. The reasons follow it.")
    return redirect("grading", project.slug)


def _page(
    request: Request, project: Project, form: PassMarkForm, status: int = 200
) -> HttpResponse:
    context = {
        "project": project,
        "form": form,
        "unsettled": unsettled_runs(project).count(),
        "tools": list(tools_of(project).items()),
    }
    return render(request, "grades/grading.html", context, status=status)
