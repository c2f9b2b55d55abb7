"""The list of experiments, and each one's results."""

from collections import defaultdict
from typing import Any

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from memory.rollouts.tables import tables
from memory.store.access import get_project, has_role, require_role
from memory.store.models import Role
from studio.experiments import starting
from studio.experiments.charts import charts_of
from studio.experiments.forms import ExperimentForm
from studio.experiments.models import Experiment
from studio.experiments.reading import caveat_of, experiments_for, get_experiment, report_of
from studio.experiments.saving import finished_attempts
from studio.jobs.queue import start
from studio.web import Request, optional_number, paginate


def experiment_list(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    form = ExperimentForm(request.POST if request.method == "POST" else None)
    if form.is_bound:
        require_role(request.user, project, Role.OWNER)
        if form.is_valid():
            cap = form.cleaned_data["token_cap"]
            experiment = starting.create_experiment(request.user, project, form.design, cap)
            assert experiment.job
            start(experiment.job)
            return redirect("experiment", experiment.pk)
    experiments = experiments_for(request.user).filter(project=project)
    listed = experiments.select_related("job", "pivot").annotate(runs=Count("rollouts"))
    context = {"project": project, "form": form, "page": paginate(request, listed.order_by("-pk"))}
    return render(request, "experiments/list.html", context, status=400 if form.errors else 200)


def experiment_page(request: Request, experiment_id: int) -> HttpResponse:
    experiment = get_experiment(request.user, experiment_id)
    if experiment.pivot:
        return redirect("pivot-tests", experiment.pivot.run_id)
    context = {"project": experiment.project, **progress_of(request, experiment)}
    if experiment.grows_trees:
        context |= _trees(request, experiment)
    else:
        reports = report_of(experiment)
        context |= {
            "tables": tables(reports, experiment.design.attempts),
            "charts": charts_of(reports),
            **_rollouts(request, experiment),
        }
    return render(request, "experiments/experiment.html", context)


def progress_of(request: Request, experiment: Experiment) -> dict[str, Any]:
    """What experiments/state.html shows."""
    role = starting.role_to_run(experiment.design, is_pivot_test=bool(experiment.pivot_id))
    return {
        "experiment": experiment,
        "caveat": caveat_of(experiment),
        "finished": len(finished_attempts(experiment)),
        "may_run": has_role(request.user, experiment.project, role),
    }


def _rollouts(request: Request, experiment: Experiment) -> dict[str, Any]:
    page = paginate(request, experiment.tasks)
    cells = defaultdict(list)
    rollouts = experiment.rollouts.filter(task__in=list(page)).select_related("run")
    for rollout in rollouts.order_by("attempt"):
        cells[rollout.task, rollout.arm].append(rollout)
    arms = experiment.design.arms
    rows = [(task, [cells[task, arm.name] for arm in arms]) for task in page] if cells else []
    return {"page": page, "task_rows": rows}


def _trees(request: Request, experiment: Experiment) -> dict[str, Any]:
    trees = experiment.trees.order_by("pk").prefetch_related("leaves__run")
    return {"page": paginate(request, trees, 25)}


@require_POST
def stop_experiment(request: Request, experiment_id: int) -> HttpResponse:
    starting.stop(request.user, get_experiment(request.user, experiment_id))
    return redirect("experiment", experiment_id)


@require_POST
def resume_experiment(request: Request, experiment_id: int) -> HttpResponse:
    experiment = get_experiment(request.user, experiment_id)
    start(starting.resume(request.user, experiment, optional_number(request.POST, "token_cap")))
    return redirect("experiment", experiment_id)
