from statistics import fmean

import pytest
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.rollouts.design import Design
from memory.rollouts.environments.multihop import MultiHop
from memory.rollouts.loop import Rollout, Setup
from memory.rollouts.records import result_of
from memory.rollouts.scripted import ScriptedAgent
from memory.settings import for_trigger
from memory.transcript import Message

TASKS = MultiHop(seed=5, count=8, min_hops=12, max_hops=16)
BASE = replace(for_trigger(1_500), reminders="off", generated_recalls=False)


def results(**changes):
    setup = Setup(Design(arms=()), TASKS, ScriptedAgent(), ExtractiveEngine())
    return [
        result_of(Rollout(setup, replace(BASE, **changes), task, seed).play())
        for seed, task in enumerate(TASKS.tasks())
    ]


def test_with_everything_in_view_the_agent_is_always_right_and_sure():
    whole = results(policy="none", window_tokens=100_000)
    assert {(result.reward, result.confidence) for result in whole} == {(1, 1)}


def test_recalls_win_back_what_eviction_loses():
    evicted, paged = results(policy="recent-k"), results()
    assert fmean(r.reward for r in evicted) + 0.25 <= fmean(r.reward for r in paged)
    assert all(result.reward for result in evicted if result.group == "named")
    assert all(result.confidence < 1 for result in evicted if not result.reward)


@pytest.mark.parametrize("seal", ["S11111", "S22222"])
def test_the_agent_believes_its_context_and_nothing_else(seal):
    context = [
        Message("user", "The vault opens with the seal of Palton Mill."),
        Message("user", f"<memory_context>The seal of Palton Mill is {seal}.</memory_context>"),
    ]
    assert seal in ScriptedAgent().act(context, TASKS.tools, seed=0).text
    assert ScriptedAgent().act(context[:1], TASKS.tools, seed=0).tool_calls[0].name == "visit"
