import json

import pytest
from msgspec.structs import replace

from memory.errors import Refused
from memory.events import Compaction, Failure
from memory.paging.cues import CUT_NOTICE, RECALL_NOTICE
from memory.policies.baselines import DISCARDED, DROPPED_NOTICE, SUMMARY_HEADING
from memory.replays.lens import look
from memory.replays.replay import replay
from memory.settings import for_budget, for_trigger
from memory.state.requests import EngineError, SummaryRequest
from tests.support.long_runs import WatchedEngine
from tests.support.memory_model import service_turns
from tests.support.turns import calls, says, turns_of, user

TURNS = service_turns()
SUMMARISING = replace(for_trigger(400), policy="summary", reminders="off")


def seen(policy, tokens=600, turns=TURNS, turn=11, **changes):
    return look(turns, turn, replace(for_budget(tokens, policy), **changes))


def test_without_management_everything_stays():
    assert seen("none", 50).messages == tuple(m for turn in TURNS[:11] for m in turn.messages)


def test_recent_k_keeps_the_last_k_turns_or_as_many_as_fit():
    assert seen("recent-k", keep_turns=2).fates == ("kept", *["gone"] * 8, "kept", "kept")
    assert seen("recent-k").fates.count("kept") > 3


def test_recent_k_drops_nothing_until_the_budget_is_spent():
    assert set(seen("recent-k", 100_000, keep_turns=2).fates) == {"kept"}


@pytest.mark.parametrize(
    ("changes", "notice"),
    [
        ({"policy": "recent-k"}, DROPPED_NOTICE),
        ({}, CUT_NOTICE),
        ({"generated_recalls": False}, RECALL_NOTICE),
    ],
)
def test_the_agent_is_told_that_its_history_was_cut_and_how_to_recall(changes, notice):
    settings = replace(for_trigger(1_000), **changes)

    early, late = (look(service_turns(40), turn, settings).messages for turn in (2, 41))

    assert notice in late[1].content.split("\n")
    assert not any(message.from_harness for message in early)


def test_discard_tool_drops_the_oldest_results_and_keeps_their_calls():
    messages = seen("discard-tool").messages

    results = [message.content for message in messages if message.role == "tool"]
    assert sum(len(message.tool_calls) for message in messages) == 10
    assert results[0] == DISCARDED
    assert results[-1] == TURNS[10].messages[1].content


def test_a_rolling_summary_folds_each_summary_into_the_next():
    engine = WatchedEngine()

    compactions = replay(TURNS, SUMMARISING, engine).events

    first, second, *_ = engine.asked(SummaryRequest)
    assert (first.summary, second.summary) == ("", compactions[0].summary)
    assert second.turns[0].number == compactions[0].last_turn + 1
    assert all(event.tokens_after < event.tokens_before for event in compactions)
    assert seen("summary").messages[1].content.startswith(SUMMARY_HEADING)


def test_a_failed_summary_is_an_error_and_the_context_still_fits():
    replayed = replay(TURNS, SUMMARISING, WatchedEngine(summary=EngineError("cut off")))

    assert {type(event) for event in replayed.events} == {Failure}
    assert Compaction not in map(type, replayed.events)
    assert max(replayed.context_sizes) <= SUMMARISING.window_tokens


@pytest.mark.parametrize("policy", ["sam", "recent-k", "discard-tool", "summary"])
def test_a_comparison_gives_each_policy_nearly_all_of_its_budget(policy):
    assert 0.8 * 600 < seen(policy, turns=service_turns(40), turn=41).tokens <= 600


@pytest.mark.parametrize("policy", ["recent-k", "discard-tool"])
def test_an_oversized_latest_turn_is_shortened_with_its_call_and_both_ends(policy):
    log = "first line\n" + "noise in the middle\n" * 500 + "last line"
    turns = turns_of(user("Go."), calls("write", log, path="a.py", text="x = 1\n" * 500), says("."))

    _, call, result = seen(policy, 200, turns, 2).messages

    assert json.loads(call.tool_calls[0].arguments_text)["path"] == "a.py"
    assert result.content.startswith("first line")
    assert result.content.endswith("last line")


def test_an_unknown_policy_is_refused_with_the_choices():
    with pytest.raises(Refused, match="recent-k"):
        seen("best")
