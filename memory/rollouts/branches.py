"""Taking a stored rollout back to a turn, so that it can go on from there another way."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from memory.core import Memory
from memory.errors import Refused
from memory.events import AnyEvent
from memory.rollouts.environments.base import call_tool
from memory.rollouts.loop import Rollout
from memory.rollouts.results import Result
from memory.rollouts.statistics import MeanEstimate, fisher_p, rate
from memory.transcript import Turn

WITHOUT, WITH = "without the reminder", "with the reminder"


def rewind(
    fresh: Rollout,
    turns: Sequence[Turn],
    events: Iterable[AnyEvent],
    context_sizes: Sequence[int],
    turn: int,
) -> Rollout:
    """Bring a rollout that has not begun to just before `turn`, without calling any model.

    The episode gets there by the recorded calls, each of which must give its recorded result.
    """
    if not 1 <= turn < len(turns):
        raise Refused(f"The agent has no turn {turn} here. Branch at 1 to {len(turns) - 1}.")
    [opening] = fresh.memory.history.turns
    if [m.content for m in opening.messages] != [m.content for m in turns[0].messages]:
        raise _changed(0)
    for earlier in turns[1:turn]:
        for call, result in zip(earlier.tool_calls, earlier.messages[1:], strict=False):
            if not fresh.is_recall(call) and call_tool(fresh.episode, call)[0] != result.content:
                raise _changed(earlier.number)
        if usage := earlier.messages[0].usage:
            fresh.agent_tokens += usage.prompt_tokens + usage.completion_tokens
    earlier_events = [event for event in events if event.turn < turn]
    fresh.memory = Memory.resume(
        fresh.memory.settings, fresh.setup.engine, turns[:turn], earlier_events, fresh.setup.effects
    )
    fresh.context_sizes = tuple(context_sizes[:turn])
    return fresh


def _changed(turn: int) -> Refused:
    return Refused(
        f"The environment no longer gives what it gave at turn {turn}, so a branch would not start "
        "from the same state. Restore its tasks and documents, or run the experiment again."
    )


class BranchRate(Struct, frozen=True):
    arm: str
    successes: int
    attempts: int
    rate: MeanEstimate


class BranchReport(Struct, frozen=True):
    arms: list[BranchRate]
    varies: bool
    """Outcomes differ between branches, so the task was still open at the pivot."""
    difference: float | None = None
    p: float | None = None


def compare_branches(results: Mapping[str, Sequence[Result]]) -> BranchReport:
    """Success rates from one state: without the reminder, and if there is one, with it."""
    wins = {arm: [r.succeeded for r in results[arm]] for arm in (WITHOUT, WITH) if results.get(arm)}
    arms = [BranchRate(arm, sum(won), len(won), rate(won)) for arm, won in wins.items()]
    varies = len({each for won in wins.values() for each in won}) > 1
    if len(arms) < 2:
        return BranchReport(arms, varies)
    plain, reminded = arms
    p = fisher_p(reminded.successes, reminded.attempts, plain.successes, plain.attempts)
    return BranchReport(arms, varies, reminded.rate.mean - plain.rate.mean, p)
