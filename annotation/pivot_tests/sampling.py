"""One pivot test: sampling the next action both ways, scoring it, and keeping the result."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction
from msgspec.structs import replace

from annotation.labels.saving import lock_labels
from annotation.models import PivotTest
from annotation.models.pivot_test import ActionSample, SampleCounts
from annotation.pivot_tests import judging
from annotation.pivot_tests.comparing import ActionScorer
from annotation.pivot_tests.pivots import MarkedPivot
from annotation.pivot_tests.prompt import AgentPrompt, PeerCalls
from annotation.reading.agent_chat import tool_name
from memory.llm.client import ChatClient, prompt_tokens
from memory.llm.cost import CostEstimate
from memory.llm.faults import ModelError
from memory.llm.wire import to_wire
from memory.rollouts.agents import REPLY_TOKENS
from memory.store.context import context_before
from memory.store.grades import effects_of
from memory.store.turns import load_turns

USUAL_REPLY_TOKENS = 300


class Sampling(NamedTuple):
    agent: ChatClient
    judge: ChatClient
    always_judge: bool
    """Otherwise only at a pivot that has no call to compare with."""
    samples: int
    temperature: float
    peers: PeerCalls


def sample_pivot(pivot: MarkedPivot, sampling: Sampling) -> PivotTest:
    """Raises `Untestable`, or `ModelError` if no sample at all came back. Stores nothing."""
    run, model = pivot.label.run, sampling.agent.spec.model
    turns = load_turns(run)
    prompt = AgentPrompt(run, turns, pivot.turn, model, sampling.peers)
    scorer = ActionScorer(pivot.right_action, turns, pivot.turn, effects_of(run))
    drawn = _draw(prompt, pivot.reminder, sampling)
    samples = [one if one.verdict == "failed" else scorer.scored(one) for one in drawn]
    has_judge = sampling.always_judge or not scorer.has_call_to_compare
    is_answered = True
    if has_judge:
        samples, is_answered = _judged(samples, pivot, sampling.judge)
    return PivotTest(
        run=run,
        turn=pivot.turn,
        reminder=pivot.reminder,
        right_action=pivot.right_action,
        model=model,
        judge=sampling.judge.spec.model if has_judge else "",
        judged=any(sample.scored_by == "judge" for sample in samples),
        temperature=sampling.temperature,
        sample_count=sampling.samples,
        with_reminder=SampleCounts.of(one for one in samples if one.reminded),
        without_reminder=SampleCounts.of(one for one in samples if not one.reminded),
        complete=is_answered and all(sample.verdict != "failed" for sample in samples),
        caveats=(*prompt.caveats, *_missing_tools(pivot, prompt)),
        samples=tuple(samples),
    )


@transaction.atomic
def save_test(test: PivotTest, pivot: MarkedPivot) -> None:
    """It replaces the same model's earlier test of the pivot, and its stale ones."""
    lock_labels(test.run)
    earlier = PivotTest.objects.filter(run=test.run, turn=test.turn, model=test.model)
    earlier.filter(reminder__in=[test.reminder, *(one.reminder for one in pivot.stale)]).delete()
    test.save()


def estimate_sampling(
    pivots: Sequence[MarkedPivot], samples: int, always_judge: bool
) -> CostEstimate:
    """As if a judge, where there is one, had to read every sample."""
    estimate = CostEstimate()
    for pivot in pivots:
        run = pivot.label.run
        turns = load_turns(run)
        context = to_wire(context_before(run, pivot.turn, turns).messages)
        size = prompt_tokens(context, run.details.values.tools)
        scorer = ActionScorer(pivot.right_action, turns, pivot.turn, effects_of(run))
        for _ in range(samples * (2 if pivot.reminder else 1)):
            estimate.add(size, USUAL_REPLY_TOKENS)
            if always_judge or not scorer.has_call_to_compare:
                estimate.add(size, judging.REPLY_TOKENS)
    return estimate


def _draw(prompt: AgentPrompt, reminder: str, sampling: Sampling) -> list[ActionSample]:
    client, errors = sampling.agent, []
    ways = {False: prompt.messages()} | ({True: prompt.messages(reminder)} if reminder else {})

    def draw(which: tuple[bool, int]) -> ActionSample:
        reminded, number = which
        try:
            reply = client.complete(
                ways[reminded],
                tools=prompt.tools,
                temperature=sampling.temperature,
                max_tokens=REPLY_TOKENS,
                sample=number,
            )
        except ModelError as error:
            _stop_if_lasting(error, client)
            errors.append(error)
            return ActionSample(reminded, error.reply.text, verdict="failed", why=str(error))
        said = prompt.read(reply.message)
        return ActionSample(reminded, said.content, said.tool_calls)

    drawn = client.map(draw, [(way, n) for way in ways for n in range(sampling.samples)])
    if len(errors) == len(drawn):
        raise errors[0]
    return drawn


def _judged(
    samples: list[ActionSample], pivot: MarkedPivot, client: ChatClient
) -> tuple[list[ActionSample], bool]:
    """Equal actions get one verdict. Also tells whether the judge gave every verdict."""
    actions = sorted({one.message.text for one in samples if one.verdict == "unscored"})
    if not actions:
        return samples, True
    judge = judging.ActionJudge(client, pivot.label.run, pivot.turn, pivot.right_action)

    def read(action: str) -> dict[str, str]:
        try:
            answer = judge.verdict_on(action)
        except ModelError as error:
            _stop_if_lasting(error, client)
            return {"why": f"The judge gave no verdict. {error}"}
        verdict = "unscored" if answer.verdict == "undecided" else answer.verdict
        return {"verdict": verdict, "scored_by": "judge", "why": answer.reasoning}

    verdicts = dict(zip(actions, client.map(read, actions), strict=True))
    judged = [
        replace(one, **verdicts[one.message.text]) if one.verdict == "unscored" else one
        for one in samples
    ]
    return judged, all("verdict" in verdict for verdict in verdicts.values())


def _stop_if_lasting(error: ModelError, client: ChatClient) -> None:
    if error.lasting or client.outage:
        raise error


def _missing_tools(pivot: MarkedPivot, prompt: AgentPrompt) -> list[str]:
    right = pivot.right_action
    wanted = {one.tool for one in right.corrections if one.tool}
    wanted |= {one.expected.name for one in right.calls if one.expected}
    missing = [] if prompt.syntax else sorted(wanted - set(map(tool_name, prompt.tools)))
    return [f"No log shows the tool {name}, so the model was not offered it." for name in missing]
