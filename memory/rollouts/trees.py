"""OAT-GRPO trees: sibling recalls at each memory call, each continued by the frozen agent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct

from memory.engines.model.committee import assess, write_references
from memory.events import Recall
from memory.llm.client import ChatClient, ModelError
from memory.llm.file_client import together
from memory.paging.recall import find_pages
from memory.paging.tool import result_text
from memory.progress import Progress, no_progress
from memory.rollouts.design import TreeShape
from memory.rollouts.loop import Rollout, seed_of
from memory.rollouts.rewards import Path
from memory.state.history import History
from memory.state.requests import Engine
from memory.transcript import Message


class Node(Struct, frozen=True):
    """One sampled recall. Nodes are stored, so fields only get added."""

    path: Path
    event: int
    """The recall's position among the events of every leaf below the node."""
    recoverability: float | None = None
    assessment: str = ""
    """The assessor's reason, or why there is no score."""


@dataclass(frozen=True)
class Oracle:
    committee: Sequence[ChatClient]
    assessor: ChatClient

    def score(self, history: History, siblings: Sequence[Recall]) -> list[tuple[float | None, str]]:
        """Siblings share their intent and pages, so they are held to the same references."""
        intent, pages = siblings[0].intent, find_pages(history, siblings[0].turn, siblings[0].pages)
        try:
            references = write_references(self.committee, intent, pages)
        except ModelError as error:
            return [(None, str(error))] * len(siblings)

        def score_of(recall: Recall) -> tuple[float | None, str]:
            try:
                verdict = assess(self.assessor, intent, pages, references, result_text(recall))
            except ModelError as error:
                return None, str(error)
            return verdict.reward, verdict.reason

        return together(partial(score_of, recall) for recall in siblings)


@dataclass
class Tree:
    shape: TreeShape
    sampler: Callable[[int], Engine]
    """The model being trained, with a given seed."""
    oracle: Oracle | None = None
    nodes: list[Node] = field(default_factory=list)
    leaves: dict[Path, Rollout] = field(default_factory=dict)
    failed_samples: int = 0

    def grow(self, rollout: Rollout, progress: Progress = no_progress, path: Path = ()) -> "Tree":
        """Branches share the agent's seeds, so that only their recalls set them apart."""
        rollout.recaller = self.sampler(seed_of(rollout.seed, path))
        while message := rollout.next_message():
            progress(len(self.leaves), self.shape.branching**self.shape.depth)
            if len(path) == self.shape.depth or not any(map(rollout.is_recall, message.tool_calls)):
                rollout.carry_out(message)
                continue
            event = len(rollout.memory.history.events)
            sample = partial(self._sample, rollout, message, path)
            branches = together(partial(sample, n) for n in range(self.shape.branching))
            recalled = {branch: r for branch in branches if (r := _recall_at(branch, event))}
            self.failed_samples += len(branches) - len(recalled)
            if len(recalled) < 2:
                # One recall has no sibling to be compared with, so the run simply goes on.
                rollout = next(iter(recalled), branches[0])
                continue
            history, recalls = rollout.memory.history, list(recalled.values())
            steps: list[Callable[[], object]] = [
                partial(self._add_nodes, history, recalls, event, path),
                *(partial(self.grow, b, progress, (*path, n)) for n, b in enumerate(recalled)),
            ]
            together(steps)
            return self
        self.leaves[path] = rollout
        return self

    def _sample(self, rollout: Rollout, message: Message, path: Path, sibling: int) -> Rollout:
        branch = rollout.fork()
        branch.recaller = self.sampler(seed_of(rollout.seed, path, sibling))
        branch.carry_out(message)
        return branch

    def _add_nodes(self, history: History, recalls: list[Recall], event: int, path: Path) -> None:
        scores = self.oracle.score(history, recalls) if self.oracle else [(None, "")] * len(recalls)
        self.nodes += (Node((*path, n), event, *score) for n, score in enumerate(scores))


def _recall_at(rollout: Rollout, position: int) -> Recall | None:
    events = rollout.memory.history.events
    event = events[position] if position < len(events) else None
    return event if isinstance(event, Recall) else None
