"""Experiments with their results, their trees, and the branches at a rollout's pivots."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotation.datasets.recipe import Recipe
from annotation.kinds import Pivot
from annotation.labels.access import labels_for
from memory.errors import NotFound, Refused
from memory.rollouts.rewards import Credit, Path, credit, path_name
from memory.rollouts.tables import interval, p_value, points, tables
from memory.rollouts.trees import Node
from memory.store.access import get_project, get_run, has_role, require_role
from memory.store.models import Role, StoredEvent
from memory.store.replays import RECORDED
from studio.experiments import enqueue
from studio.experiments.access import (
    branches_of,
    caveat_of,
    experiments_for,
    get_experiment,
    report_of,
    trees_for,
)
from studio.experiments.charts import charts_of
from studio.experiments.enqueue import create_branch_test, role_to_run
from studio.experiments.forms import ExperimentForm
from studio.experiments.models import Experiment, StoredRollout, StoredTree
from studio.experiments.saving import finished_attempts
from studio.jobs.queue import start
from studio.web.requests import Request, number, optional_number, paginate


def experiment_list(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    form = ExperimentForm(project, request.POST if request.method == "POST" else None)
    if form.is_bound:
        require_role(request.user, project, Role.OWNER)
        if form.is_valid():
            cap = form.cleaned_data["token_cap"]
            experiment = enqueue.create_experiment(request.user, project, form.design, cap)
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
        return redirect("pivot-branches", experiment.pivot.run_id)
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
    role = enqueue.role_to_run(experiment.design, is_branch_test=bool(experiment.pivot_id))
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
    enqueue.stop(request.user, get_experiment(request.user, experiment_id))
    return redirect("experiment", experiment_id)


@require_POST
def resume_experiment(request: Request, experiment_id: int) -> HttpResponse:
    experiment = get_experiment(request.user, experiment_id)
    start(enqueue.resume(request.user, experiment, optional_number(request.POST, "token_cap")))
    return redirect("experiment", experiment_id)


ATTEMPTS = 10


def pivot_branches(request: Request, run_id: int) -> HttpResponse:
    user = request.user
    run = get_run(user, run_id, Role.REVIEWER if request.method == "POST" else Role.VIEWER)
    pivots = labels_for(user).filter(run=run, kind=Pivot.kind).order_by("turn", "pk")
    if request.method == "POST":
        pivot = pivots.filter(pk=number(request.POST, "pivot")).first()
        if pivot is None:
            raise NotFound("That pivot is no longer marked on this run. Reload the page.")
        test = create_branch_test(user, pivot, number(request.POST, "attempts", ATTEMPTS))
        assert test.job
        start(test.job)
        return redirect("pivot-branches", run.pk)

    source = StoredRollout.objects.filter(run=run).select_related("experiment").first()
    if source is None:
        return redirect("run-pivot-tests", run.pk)
    role = role_to_run(source.experiment.design, is_branch_test=True)
    tests = experiments_for(user).filter(pivot__run=run).select_related("job", "pivot", "project")
    context: dict[str, Any] = {
        "project": run.project,
        "run": run,
        "source": source,
        "may_test": has_role(user, run.project, role),
        "caveat": caveat_of(source.experiment),
        "pivots": pivots,
        "attempts": ATTEMPTS,
        "tests": [_test(request, test) for test in tests.order_by("-pk")],
    }
    return render(request, "experiments/branches.html", context)


def _test(request: Request, test: Experiment) -> dict[str, Any]:
    report = branches_of(test)
    rollouts = list(test.rollouts.select_related("run").order_by("attempt"))
    return progress_of(request, test) | {
        "report": report,
        "rows": [
            (arm, interval(arm.rate), [each for each in rollouts if each.arm == arm.arm])
            for arm in report.arms
        ],
        "difference": "" if report.difference is None else points(report.difference),
        "p": "" if report.p is None else p_value(report.p),
    }


class WeightForm(forms.Form):
    weight = forms.FloatField(min_value=0, max_value=1, required=False)


@dataclass
class Branch:
    node: Node
    credit: Credit
    recall: StoredEvent
    leaf: StoredRollout
    """The first run below it. It is the only one where the branch has no children."""
    children: list["Branch"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return path_name(self.node.path)


def tree_page(request: Request, tree_id: int) -> HttpResponse:
    tree = trees_for(request.user).filter(pk=tree_id).first()
    if tree is None:
        raise NotFound(f"There is no tree {tree_id} in any project of yours.")
    form = WeightForm(request.GET)
    if not form.is_valid():
        raise Refused("The outcome's weight must be a number from 0 to 1.")
    weight = form.cleaned_data["weight"]
    weight = Recipe(kind="oat").outcome_weight if weight is None else weight
    leaves = {leaf.path: leaf for leaf in tree.leaves.select_related("run").order_by("pk")}
    is_whole = tree.is_whole(leaves)
    branches = _branches(tree, leaves, weight) if is_whole else []
    context = {
        "project": tree.experiment.project,
        "tree": tree,
        "weight": weight,
        "is_whole": is_whole,
        "leaves": list(leaves.values()),
        "branches": branches,
        "all_alike": len({branch.recall.event.text for branch in branches}) == 1,
    }
    return render(request, "experiments/tree.html", context)


def _branches(tree: StoredTree, leaves: dict[Path, StoredRollout], weight: float) -> list[Branch]:
    credits = credit(
        {path: leaf.reward for path, leaf in leaves.items()},
        {node.path: node.recoverability for node in tree.nodes},
        weight,
    )
    below: dict[Path, list[Branch]] = {(): []}
    for node in sorted(tree.nodes, key=lambda node: node.path):
        leaf = next(leaf for path, leaf in leaves.items() if path[: len(node.path)] == node.path)
        events = StoredEvent.objects.filter(replay__run=leaf.run, replay__key=RECORDED)
        branch = Branch(node, credits[node.path], events.order_by("pk")[node.event], leaf)
        below[node.path[:-1]].append(branch)
        below[node.path] = branch.children
    return below[()]
