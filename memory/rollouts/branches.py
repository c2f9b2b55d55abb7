"""Taking a stored rollout back to a turn, so that it can go on from there another way."""

from collections.abc import Iterable, Sequence

from memory.errors import Refused
from memory.events import AnyEvent
from memory.rollouts.environments.base import call_tool
from memory.rollouts.loop import Rollout
from memory.transcript import Turn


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
    history = fresh.memory.history
    if [m.content for m in history.turns[0].messages] != [m.content for m in turns[0].messages]:
        raise _changed(0)
    for earlier in turns[1:turn]:
        for call, result in zip(earlier.tool_calls, earlier.messages[1:], strict=False):
            if not fresh.is_recall(call) and call_tool(fresh.episode, call)[0] != result.content:
                raise _changed(earlier.number)
        fresh.memory.observe(earlier)
        if usage := earlier.messages[0].usage:
            fresh.agent_tokens += usage.prompt_tokens + usage.completion_tokens
    for event in events:
        if event.turn < turn:
            history.record(event)
    fresh.context_sizes = tuple(context_sizes[:turn])
    return fresh


def _changed(turn: int) -> Refused:
    return Refused(
        f"The environment no longer gives what it gave at turn {turn}, so a branch would not start "
        "from the same state. Restore its tasks and documents, or run the experiment again."
    )
