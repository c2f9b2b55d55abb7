"""The rewards and advantages of an OAT-GRPO tree."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

from msgspec import Struct

Path = tuple[int, ...]
"""The sibling taken at each branching, from the root."""


def path_name(path: Path) -> str:
    """As people count: `2.1` is the first recall below the second."""
    return ".".join(str(sibling + 1) for sibling in path)


class Credit(Struct, frozen=True, kw_only=True):
    outcome_reward: float
    """The mean reward of the leaves below the node."""
    recoverability_reward: float | None
    outcome_advantage: float
    recoverability_advantage: float | None
    reward: float
    """The weighted sum. The outcome alone where some sibling has no recoverability."""
    advantage: float
    leaves: int


def credit(
    leaves: Mapping[Path, float], recoverability: Mapping[Path, float | None], outcome_weight: float
) -> dict[Path, Credit]:
    """Each node's credit, from the leaves' rewards and the nodes' scores from the assessor."""
    below: dict[Path, list[float]] = defaultdict(list)
    for path, reward in leaves.items():
        for depth in range(1, len(path) + 1):
            below[path[:depth]].append(reward)
    families: dict[Path, list[Path]] = defaultdict(list)
    for path in sorted(below):
        families[path[:-1]].append(path)

    credits = {}
    for siblings in families.values():
        outcomes = rewards = [fmean(below[path]) for path in siblings]
        scores = [score for path in siblings if (score := recoverability.get(path)) is not None]
        # Counting a missing score as zero would punish a recall for the assessor's failure.
        if scored := len(scores) == len(siblings):
            rewards = [
                outcome_weight * outcome + (1 - outcome_weight) * score
                for outcome, score in zip(outcomes, scores, strict=True)
            ]
        for index, path in enumerate(siblings):
            credits[path] = Credit(
                outcome_reward=outcomes[index],
                recoverability_reward=recoverability.get(path),
                outcome_advantage=advantage(index, outcomes),
                recoverability_advantage=advantage(index, scores) if scored else None,
                reward=rewards[index],
                advantage=advantage(index, rewards),
                leaves=len(below[path]),
            )
    return credits


def advantage(index: int, rewards: Sequence[float]) -> float:
    """GRPO's: how many standard deviations a reward lies above its siblings' mean."""
    spread = pstdev(rewards)
    # Rounding alone must not turn a tie into a full-sized advantage.
    return (rewards[index] - fmean(rewards)) / spread if spread > 1e-9 else 0.0
