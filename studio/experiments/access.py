"""Finding an experiment and its results, for somebody who may see them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from annotation.datasets.oat import GrownTree, Leaf
from annotation.labels.access import labels_for
from memory.errors import NotFound
from memory.events import AnyEvent
from memory.rollouts.branches import BranchReport, compare_branches
from memory.rollouts.design import SCRIPTED
from memory.rollouts.report import ArmReport, report
from memory.rollouts.results import Result
from memory.store.access import projects_for
from memory.store.models import Project, Run
from memory.store.replays import RECORDED, events_of
from memory.store.turns import load_turns
from studio.experiments.models import Experiment, StoredTree
from studio.experiments.saving import finished_attempts

MECHANISM = (
    "The agent is a script that knows only what is in its context, and the tasks are synthetic. "
    "This tests the mechanism, and not any model."
)
OTHER_TEMPERATURE = (
    "The agent did not run at the design's temperature: its server refused that, or its table in "
    "settings.toml says otherwise."
)


def experiments_for(user: User) -> QuerySet[Experiment]:
    """A branch test gives its pivot away, so it is as hidden as the label is."""
    visible = Q(pivot=None) | Q(pivot__in=labels_for(user, withdrawn_too=True))
    return Experiment.objects.filter(visible, project__in=projects_for(user))


def get_experiment(user: User, experiment_id: int) -> Experiment:
    related = experiments_for(user).select_related("project", "job", "pivot", "user")
    if experiment := related.filter(pk=experiment_id).first():
        return experiment
    raise NotFound(f"There is no experiment {experiment_id} in any project of yours.")


def trees_for(user: User) -> QuerySet[StoredTree]:
    visible = StoredTree.objects.filter(experiment__project__in=projects_for(user))
    return visible.select_related("experiment__project")


def results_of(experiment: Experiment) -> dict[str, list[Result]]:
    """By arm, in an order that does not depend on which worker was quickest."""
    results = defaultdict(list)
    rows = experiment.rollouts.order_by("task", "attempt", "pk")
    for arm, result, outcome in rows.values_list("arm", "result", "run__outcome"):
        results[arm].append(result.regraded(outcome))
    return results


def report_of(experiment: Experiment) -> list[ArmReport]:
    return report(experiment.design.arms, results_of(experiment))


def branches_of(experiment: Experiment) -> BranchReport:
    return compare_branches(results_of(experiment))


def caveat_of(experiment: Experiment) -> str:
    if experiment.design.agent == SCRIPTED:
        return MECHANISM
    job = experiment.job
    return OTHER_TEMPERATURE if job and job.result.get("changed_temperature") else ""


def summary_of(experiment: Experiment) -> dict[str, Any]:
    """For programs. The environment's options name the operator's files, so they stay out."""
    design = msgspec.to_builtins(experiment.design)
    del design["environment_options"]
    figures = branches_of(experiment) if experiment.pivot_id else {"arms": report_of(experiment)}
    return {
        "id": experiment.pk,
        "title": experiment.title,
        "caveat": caveat_of(experiment),
        "planned": experiment.planned,
        "finished": len(finished_attempts(experiment)),
        "deleted": experiment.deleted_attempts.count(),
        "design": design,
        **msgspec.to_builtins(figures),
    }


def recorded_events(run: Run) -> list[AnyEvent]:
    return events_of(run.replays.get(key=RECORDED))


def trees_for_export(user: User, project: Project) -> Iterator[GrownTree]:
    """One at a time. A tree that has lost a run would give wrong rewards, so it gives no nodes."""
    for tree in trees_for(user).filter(experiment__project=project).order_by("pk"):
        leaves = list(tree.leaves.select_related("run").order_by("pk"))
        is_whole = tree.is_whole(leaf.path for leaf in leaves)
        yield GrownTree(
            id=tree.pk,
            task=leaves[0].run.task_key if leaves else "",
            engine=tree.engine,
            settings=tree.experiment.design.arms[0].settings,
            nodes=tree.nodes if is_whole else (),
            leaves={
                leaf.path: Leaf(
                    leaf.run_id, leaf.reward, load_turns(leaf.run), recorded_events(leaf.run)
                )
                for leaf in leaves
            },
        )
