"""An experiment's figures, from the results of its rollouts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

from msgspec import Struct

from memory.rollouts.design import Arm
from memory.rollouts.results import Ending, Result
from memory.rollouts.statistics import (
    MeanEstimate,
    PairedDifference,
    Scores,
    average,
    paired_difference,
)

LENGTHS = {"1–20": 20, "21–40": 40, "41–80": 80, "over 80": float("inf")}


class GroupMean(Struct, frozen=True):
    mean: float
    rollouts: int


class AtTrigger(Struct, frozen=True):
    """Only the rollouts that grew long enough for a policy to act."""

    rollouts: int
    accuracy: float
    confidence: GroupMean | None
    tool_calls: float


class Cost(Struct, frozen=True):
    """Means for one rollout."""

    turns: float
    recalls: float
    reminders: float
    resurfacings: float
    largest_context: float
    agent_tokens: float
    memory_tokens: float
    agent_ms: float
    memory_ms: float


class ArmReport(Struct, frozen=True, kw_only=True):
    arm: str
    rollouts: int
    average: MeanEstimate
    """avg@k, with every task weighted alike."""
    macro: float
    """The mean of `groups`, with every group weighted alike."""
    groups: dict[str, float]
    against: str
    difference: PairedDifference | None
    by_length: dict[str, GroupMean]
    at_trigger: AtTrigger | None
    cost: Cost
    endings: dict[Ending, int]
    memory_failures: int


def report(arms: Sequence[Arm], results: Mapping[str, Sequence[Result]]) -> list[ArmReport]:
    """One entry for each arm that has results so far."""
    return [
        _arm_report(arm, results[arm.name], results.get(arm.against, ()))
        for arm in arms
        if results.get(arm.name)
    ]


def _arm_report(arm: Arm, results: Sequence[Result], baseline: Sequence[Result]) -> ArmReport:
    groups = {
        group: fmean(map(fmean, _scores(members).values()))
        for group, members in sorted(_grouped(results, lambda result: result.group).items())
    }
    return ArmReport(
        arm=arm.name,
        rollouts=len(results),
        average=average(_scores(results)),
        macro=fmean(groups.values()),
        groups=groups,
        against=arm.against,
        difference=paired_difference(_scores(results), _scores(baseline)),
        by_length={
            length: _share([result.reward for result in members])
            for length, members in _grouped(results, _length).items()
        },
        at_trigger=_at_trigger([result for result in results if result.triggered]),
        cost=Cost(*(fmean(getattr(r, name) for r in results) for name in Cost.__struct_fields__)),
        endings=dict(Counter(result.ending for result in results)),
        memory_failures=sum(result.memory_failures for result in results),
    )


def _at_trigger(results: Sequence[Result]) -> AtTrigger | None:
    if not results:
        return None
    stated = [result.confidence for result in results if result.confidence is not None]
    return AtTrigger(
        rollouts=len(results),
        accuracy=fmean(result.reward for result in results),
        confidence=_share(stated) if stated else None,
        tool_calls=fmean(result.tool_calls for result in results),
    )


def _length(result: Result) -> str:
    return next(name for name, most in LENGTHS.items() if result.turns <= most)


def _share(values: Sequence[float]) -> GroupMean:
    return GroupMean(fmean(values), len(values))


def _scores(results: Iterable[Result]) -> Scores:
    tasks = _grouped(results, lambda result: result.task)
    return {task: [result.reward for result in attempts] for task, attempts in tasks.items()}


def _grouped(results: Iterable[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups
