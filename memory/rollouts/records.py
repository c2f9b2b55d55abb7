"""A finished rollout, as a result for the tables and as an ordinary run."""

from typing import Any

from memory.events import Failure, Intervention
from memory.rollouts.answers import stated_confidence
from memory.rollouts.environments.base import grade
from memory.rollouts.loop import Rollout
from memory.rollouts.results import ENDINGS, Result
from memory.transcript import Transcript, Usage

FORMAT = "rollout"
BRANCH_FORMAT = "pivot-test"
"""A reviewer's hindsight shaped such a run, so it must give no prompt to train on."""


def result_of(rollout: Rollout) -> Result:
    """Grades the episode, so call it once."""
    assert rollout.ending, "Only a rollout that has ended has a result."
    history = rollout.memory.history
    calls = [call for turn in history.turns for call in turn.tool_calls]
    recalls = sum(map(rollout.is_recall, calls))
    return Result(
        task=rollout.task.id,
        group=rollout.task.group,
        reward=grade(rollout.episode, rollout.answer),
        ending=rollout.ending,
        turns=len(history.turns) - 1,
        tool_calls=len(calls) - recalls,
        recalls=recalls,
        reminders=sum(isinstance(e, Intervention) and bool(e.text) for e in history.events),
        resurfacings=rollout.resurfacings,
        memory_failures=sum(isinstance(event, Failure) for event in history.events),
        triggered=rollout.triggered,
        confidence=stated_confidence(rollout.answer),
        largest_context=max(rollout.context_sizes),
        agent_tokens=rollout.agent_tokens,
        memory_tokens=rollout.memory_tokens,
        agent_ms=rollout.agent_ms,
        memory_ms=rollout.memory_ms,
    )


def rollout_transcript(
    rollout: Rollout, result: Result, attempt: str, **metadata: Any
) -> Transcript:
    """Without the events, which belong to a replay that knows the memory's settings."""
    turns = tuple(rollout.memory.history.turns)
    used = [message.usage for turn in turns for message in turn.messages if message.usage]
    ending = ENDINGS[result.ending] + (f". {rollout.fault}" if rollout.fault else "")
    return Transcript(
        format=FORMAT,
        turns=turns,
        task_id=rollout.task.id,
        attempt=attempt,
        benchmark=rollout.setup.design.benchmark,
        model=rollout.setup.agent.name,
        outcome="success" if result.succeeded else "failure",
        reward=result.reward,
        usage=Usage(sum(u.prompt_tokens for u in used), sum(u.completion_tokens for u in used)),
        tools=rollout.tools,
        metadata={"ending": ending, **metadata},
        answer_key={"answers": list(rollout.task.answers)} if rollout.task.answers else {},
    )
