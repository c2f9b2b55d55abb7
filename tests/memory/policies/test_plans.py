import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.errors import Refused
from memory.plans.finding import find_plan
from memory.plans.gate import PROBE_VARIABLE
from memory.plans.measuring import Options, RunToMeasure, measure
from memory.policies.plans import resurfaces_plan
from memory.replays.lens import look
from memory.settings import for_budget
from memory.text.tokens import message_tokens
from tests.support.household import household_run
from tests.support.turns import calls, says, turns_of, user

TURNS = household_run(0)
PLAN = find_plan(TURNS)


def shown(policy, turn, turns=TURNS, tokens=4_000, **changes):
    lens = look(turns, turn, replace(for_budget(tokens, policy), **changes))
    return [message.text for message in lens.messages[len(turns[0].messages) :]]


def texts(*numbers):
    return [message.text for number in numbers for message in TURNS[number].messages]


def test_naive_eviction_keeps_the_last_k_turns_and_loses_the_plan():
    assert shown("naive", 9) == texts(5, 6, 7, 8)
    assert shown("naive", 9, keep_turns=2) == texts(7, 8)


def test_a_protected_plan_keeps_its_place_and_is_never_doubled():
    assert shown("plan-protected", 9) == texts(3, 5, 6, 7, 8)
    assert shown("plan-protected", 6) == texts(2, 3, 4, 5)


def test_a_restated_plan_comes_last_and_only_once_it_has_been_written():
    assert shown("plan-restated", 9) == [*texts(5, 6, 7, 8), f"## Your plan\n{PLAN.text}"]
    assert shown("plan-restated", 3, plan_turn=3) == texts(1, 2)


def test_the_settings_can_name_the_plans_turn():
    assert shown("plan-protected", 9, plan_turn=1) == texts(1, 5, 6, 7, 8)


def test_the_latest_to_do_list_is_the_one_protected():
    lists = calls("TodoWrite", todos=["old"]) + calls("TodoWrite", todos=["new"])
    turns = turns_of(user("task"), lists, *[says("step")] * 5)
    assert shown("plan-protected", 8, turns)[0] == "## Your plan\n- new"


@given(
    st.sampled_from(["naive", "plan-protected", "plan-restated"]),
    st.integers(50, 600),
    st.integers(2, 80),
    st.integers(1, 7),
)
def test_the_budget_holds_and_no_turn_is_shown_twice(policy, tokens, plan_steps, turn):
    plan = says("Plan:\n" + "1. Wash the mug.\n" * plan_steps)
    turns = turns_of(user("task"), plan, *(calls("ls", "file " * 9 * n) for n in range(6)))
    memory = Memory(for_budget(tokens, policy), ExtractiveEngine())
    for earlier in turns[:turn]:
        memory.observe(earlier)
    context = memory.prepare()
    numbers = [shown.number for shown in context.view.turns]
    assert sum(map(message_tokens, context.messages[1:])) <= tokens
    assert numbers == sorted(set(numbers))


def test_probe_gating_is_refused_without_a_probe(monkeypatch):
    monkeypatch.delenv(PROBE_VARIABLE, raising=False)
    with pytest.raises(Refused, match=f"--save-probe.*{PROBE_VARIABLE}"):
        shown("probe-gated", 9)


@pytest.mark.models
def test_the_plan_resurfaces_where_the_probe_predicts_a_signal_under_its_threshold(
    tiny, tmp_path, monkeypatch
):
    import numpy as np

    subjects = [RunToMeasure(seed, str(seed), household_run(seed)) for seed in range(3)]
    probe = measure(tiny, subjects, Options()).probe
    after = range(PLAN.turn + 1, len(TURNS))
    contexts = [look(TURNS, turn, for_budget(4_000, "naive")).messages for turn in after]
    states = tiny.last_states([tiny.encode(messages, tiny.styles[0]) for messages in contexts])
    predicted = probe.predict(states[:, probe.layer - 1])
    threshold = float(np.sort(predicted)[2:4].mean())
    path = tmp_path / "probe.json"
    path.write_bytes(msgspec.json.encode(replace(probe, threshold=threshold)))
    monkeypatch.setenv(PROBE_VARIABLE, str(path))

    memory = Memory(for_budget(4_000, "probe-gated"), ExtractiveEngine())
    resurfaced = []
    for turn in TURNS[:-1]:
        memory.observe(turn)
        resurfaced.append(resurfaces_plan(memory.prepare().view))
    assert resurfaced == [False] * PLAN.turn + (predicted < threshold).tolist()
    assert sum(resurfaced) == 3
