"""OAT-GRPO rows: each sampled recall's calls, with its rewards and its advantage over siblings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from annotation.datasets.examples import Column, Dropped, Example, RowSource
from annotation.datasets.recipe import Recipe
from memory.events import AnyEvent
from memory.replays.calls import Calls
from memory.rollouts.rewards import Credit, Path, credit, path_name
from memory.rollouts.trees import Node
from memory.settings import MemorySettings
from memory.transcript import Message, Turn


class Leaf(NamedTuple):
    run: int
    reward: float
    turns: Sequence[Turn]
    events: Sequence[AnyEvent]


@dataclass(frozen=True, kw_only=True)
class GrownTree:
    id: int
    task: str
    """The task key."""
    engine: str
    settings: MemorySettings
    nodes: Sequence[Node]
    leaves: Mapping[Path, Leaf]

    def texts(self) -> set[str]:
        return {turn.text for leaf in self.leaves.values() for turn in leaf.turns}


def examples(tree: GrownTree, recipe: Recipe) -> Iterator[Example | Dropped]:
    """A recall over n pages is n calls, and so n rows that share the recall's credit."""
    if not tree.nodes:
        yield Dropped("the tree never branched, or one of its runs was deleted")
    credits = credit(
        {path: leaf.reward for path, leaf in tree.leaves.items()},
        {node.path: node.recoverability for node in tree.nodes},
        recipe.outcome_weight,
    )
    for node in tree.nodes:
        leaf = next(
            leaf for path, leaf in tree.leaves.items() if path[: len(node.path)] == node.path
        )
        recall = leaf.events[node.event]
        calls = Calls(leaf.turns, tree.settings, leaf.events[: node.event + 1]).of(recall)
        source = RowSource(
            run=leaf.run, task=tree.task, turn=recall.turn, call="recall", author="model",
            engine=tree.engine,
        )  # fmt: skip
        for step, call in enumerate(calls, 1):
            if not (call.made and call.exact):
                yield Dropped("the prompt that was sent can no longer be rebuilt")
                continue
            yield Example(
                prompt=tuple(Message(each["role"], each["content"]) for each in call.prompt),
                # The gradient is of what was sampled, so the reply is not tidied.
                reply=(Message("assistant", call.made.reply),),
                source=source,
                columns={
                    "group": f"{tree.id}/{path_name(node.path[:-1]) or 'root'}",
                    "node": f"{tree.id}/{path_name(node.path)}",
                    "step": step,
                    "steps": len(calls),
                    **_credit_columns(credits[node.path]),
                },
            )


def _credit_columns(earned: Credit) -> dict[str, Column]:
    return {
        "leaves": earned.leaves,
        "outcome_reward": earned.outcome_reward,
        "outcome_advantage": earned.outcome_advantage,
        # Loaders guess a column's type from its first rows, so a flag stands in for null.
        "assessed": earned.recoverability_reward is not None,
        "recoverability_reward": earned.recoverability_reward or 0.0,
        "recoverability_advantage": earned.recoverability_advantage or 0.0,
        "reward": earned.reward,
        "advantage": earned.advantage,
    }
