"""One tree: its sibling recalls side by side, with their rewards and advantages."""

from dataclasses import dataclass, field

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from annotation.datasets.recipe import Recipe
from memory.errors import NotFound, Refused
from memory.rollouts.rewards import Credit, Path, credit, path_name
from memory.rollouts.trees import Node
from memory.store.models import StoredEvent
from memory.store.replays import RECORDED
from studio.experiments.models import StoredRollout, StoredTree
from studio.experiments.reading import trees_for
from studio.web import Request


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
        events = StoredEvent.objects.filter(replay__run=leaf.run, replay__batch=RECORDED)
        branch = Branch(node, credits[node.path], events.order_by("pk")[node.event], leaf)
        below[node.path[:-1]].append(branch)
        below[node.path] = branch.children
    return below[()]
