"""What an experiment runs. Designs are stored, so fields only get added."""

from pathlib import PurePath
from typing import Any

from msgspec import Struct

from memory.errors import Refused
from memory.settings import MemorySettings

MULTIHOP = "multihop"
SCRIPTED = "scripted"
EXTRACTIVE = "extractive"
MAX_ROLLOUTS = 20_000
MAX_LEAVES = 256
RANGES = {
    "tasks": (1, MAX_ROLLOUTS),
    "attempts": (1, 100),
    "seed": (0, 2**31 - 1),
    "max_turns": (1, 2_000),
    "max_tokens": (100, 10**9),
    "temperature": (0, 2),
    "plan_step": (1, 2_000),
    "branching": (2, 16),
    "depth": (1, 8),
}


class Arm(Struct, frozen=True):
    """One row of the tables."""

    name: str
    settings: MemorySettings
    against: str = ""
    """The arm that this one is compared with."""


class TreeShape(Struct, frozen=True, kw_only=True):
    model: str
    """The operator's name for the model being trained, which writes the sibling recalls."""
    branching: int = 3
    depth: int = 2
    """How many recalls along one path are branched. Later ones are answered once."""
    committee: tuple[str, ...] = ()
    assessor: str = ""


class Design(Struct, frozen=True, kw_only=True):
    """The environment, the agent and the engine are names from the operator's settings."""

    arms: tuple[Arm, ...]
    preset: str = ""
    environment: str = MULTIHOP
    environment_options: dict[str, Any] = {}
    """From the command line, and never from a form."""
    agent: str = SCRIPTED
    engine: str = EXTRACTIVE
    tasks: int = 20
    attempts: int = 3
    seed: int = 0
    temperature: float = 0.7
    keep_temperature: bool = False
    """The user chose it, so it is sent or the experiment stops."""
    max_turns: int = 120
    max_tokens: int = 2_000_000
    """For one rollout: the agent's and the memory's prompts and replies together."""
    plan_step: int | None = None
    """The turn at which a guard message has the agent write its plan."""
    tree: TreeShape | None = None

    @property
    def leaves(self) -> int:
        """The most runs that one attempt can give."""
        return self.tree.branching**self.tree.depth if self.tree else 1

    @property
    def most_rollouts(self) -> int:
        return len(self.arms) * self.tasks * self.attempts * self.leaves

    @property
    def benchmark(self) -> str:
        """What task ids are unique within."""
        questions = PurePath(self.environment_options.get("questions", "")).stem
        return f"{self.environment}/{questions}" if questions else self.environment

    @property
    def models(self) -> list[str]:
        """The names of the models that it calls."""
        names = [self.agent, self.engine]
        if self.tree:
            names += [self.tree.model, *self.tree.committee, self.tree.assessor]
        return [name for name in dict.fromkeys(names) if name not in ("", SCRIPTED, EXTRACTIVE)]

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)

    def check(self) -> None:
        for name, (least, most) in RANGES.items():
            value = getattr(self, name, getattr(self.tree, name, None))
            if value is not None and not least <= value <= most:
                label = name.replace("_", " ").capitalize()
                raise Refused(f"{label} is {value:,}. Use {least:,} to {most:,}.")
        if len({arm.name for arm in self.arms}) != len(self.arms) or not self.arms:
            raise Refused("An experiment needs one arm or more, each of them different.")
        for arm in self.arms:
            arm.settings.check()
        if self.plan_step and self.plan_step >= self.max_turns:
            raise Refused("The plan would come at or after the turn cap. Ask for it earlier.")
        if self.tree:
            self._check_tree(self.tree)
        if self.most_rollouts > MAX_ROLLOUTS:
            raise Refused(
                f"That makes {self.most_rollouts:,} rollouts, and the limit is {MAX_ROLLOUTS:,}. "
                "Use fewer tasks, attempts or arms."
            )

    def _check_tree(self, tree: TreeShape) -> None:
        if self.leaves > MAX_LEAVES:
            raise Refused(
                f"Such a tree has up to {self.leaves:,} leaves, and the limit is {MAX_LEAVES}. "
                "Lower the branching or the depth."
            )
        if tree.model in ("", EXTRACTIVE):
            raise Refused("Trees need a model to sample recalls from. Name the one being trained.")
        if bool(tree.committee) != bool(tree.assessor):
            raise Refused("Recoverability needs both a committee and an assessor. Name both.")
