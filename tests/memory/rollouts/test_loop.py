import pytest
from msgspec.structs import replace

from memory.errors import Refused
from memory.llm.client import ModelError
from memory.rollouts.branches import rewind
from memory.rollouts.loop import GO_ON, GUARD
from memory.rollouts.records import result_of, rollout_transcript
from memory.settings import BEFORE_CHANGES, PAPER
from memory.state.requests import InterventionAnswer
from tests.support.environments import Tally
from tests.support.long_runs import WatchedEngine
from tests.support.model_server import Answer, call, error, tool_call


def sent(request):
    return "\n".join(message["content"] for message in request["messages"])


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def test_an_agent_acts_answers_and_is_graded(server, start):
    server.script(call("add"), call("add", amount=3), "Answer: done\nConfidence: 70%")
    rollout = start().play()
    result = result_of(rollout)

    assert (result.reward, result.ending, result.confidence) == (1, "answered", 0.7)
    assert (result.turns, result.tool_calls, result.triggered) == (3, 2, False)
    run = rollout_transcript(rollout, result, "1")
    assert [turn.has_error for turn in run.turns] == [False, True, False, False]
    assert run.usage.prompt_tokens + run.usage.completion_tokens == result.agent_tokens > 0
    assert len({request["seed"] for request in server.requests}) == 3


def test_a_held_back_reply_is_paid_for_and_never_carried_out(server, start):
    server.script(call("add", amount=9), call("add", amount=3), "Answer: no", "Answer: done")
    rollout = start(settings=replace(PAPER, reminders=BEFORE_CHANGES))
    rollout.memory.engine = WatchedEngine(intervention=InterventionAnswer("Only three."))
    result = result_of(rollout.play())

    assert (result.reward, result.turns, result.tool_calls, result.reminders) == (1, 2, 1, 2)
    assert ["Only three." in sent(request) for request in server.requests] == [False, True] * 2
    held = [event.held_back for event in rollout.memory.history.events]
    assert held == ['add({"amount":9})', "Answer: no"]
    kept = rollout_transcript(rollout, result, "1").usage
    assert result.agent_tokens > kept.prompt_tokens + kept.completion_tokens
    assert len(rollout.context_sizes) == 3


def test_paged_turns_leave_the_context_and_come_back_through_the_memory_tool(server, start):
    server.script(call("add", amount=41), call("memory", pages=[1], goal="The total"), "Done")
    result = result_of(start(Tally(padding=80)).play())

    assert offered(server.requests[0]) == ["add", "memory"]
    assert sent(server.requests[1]).count("Nothing else happens") < 80
    assert "The total is 41" in server.requests[2]["messages"][-1]["content"]
    assert (result.recalls, result.tool_calls, result.triggered) == (1, 1, True)


def test_malformed_calls_are_errors_that_the_agent_can_read(server, start):
    calls = [tool_call("add", '{"amount": '), tool_call("memory", {"pages": [1]})]
    server.script(Answer(tool_calls=calls), "Done")
    results = start().play().memory.history.turns[1].messages[1:]
    assert [result.is_error for result in results] == [True, True]
    assert "JSON" in results[0].content
    assert "goal" in results[1].content


def test_the_turn_cap_ends_a_rollout_whose_state_is_still_graded(server, start):
    server.then = call("add", amount=1)
    result = result_of(start(max_turns=3).play())
    assert (result.ending, result.turns, result.reward) == ("turn_cap", 3, 1)


def test_the_token_cap_ends_a_rollout_before_the_call_that_would_pass_it(server, start):
    server.then = call("add", amount=0)
    result = result_of(start(max_tokens=1_000).play())
    assert result.ending == "token_cap"
    assert 600 < result.agent_tokens <= 1_000


def test_without_management_a_long_run_overflows(server, start):
    server.then = call("add", amount=0)
    settings = replace(start().memory.settings, policy="none")
    result = result_of(start(Tally(padding=30), settings).play())
    assert result.ending == "overflow"
    assert result.largest_context <= settings.window_tokens
    assert offered(server.requests[0]) == ["add"]


def test_a_cut_off_reply_is_kept_but_is_no_answer(server, start):
    server.script(Answer("Answer: 3", finish_reason="length"))
    rollout = start().play()
    assert (rollout.ending, rollout.answer) == ("no_reply", "")
    assert rollout.memory.history.turns[1].text == "Answer: 3"


def test_a_failing_server_is_not_scored_as_a_failed_task(server, start):
    server.script(error(500))
    with pytest.raises(ModelError):
        start().play()


def test_a_reward_out_of_range_is_refused(server, start):
    server.script("Done")
    rollout = start().play()
    rollout.episode.grade = lambda answer: float("nan")
    with pytest.raises(Refused, match="from 0 to 1"):
        result_of(rollout)


@pytest.mark.parametrize("step", [1, 2])
def test_the_guard_asks_for_the_plan_at_its_step(server, start, step):
    server.script(*[call("add", amount=0)] * (step - 1), "1. Add", call("add", amount=3), "Done")
    rollout = start(plan_step=step).play()

    asking = server.requests[step - 1]
    assert (asking["messages"][-1]["content"], offered(asking)) == (GUARD, [])
    assert [m.content for m in rollout.memory.history.turns[step].messages] == ["1. Add", GO_ON]
    assert result_of(rollout).reward == 1


def test_a_fork_shares_neither_state_nor_turns(server, start):
    server.script(call("add", amount=1), call("add", amount=2), "Done", "Done")
    rollout = start()
    rollout.carry_out(rollout.next_message())
    twin = rollout.fork().play()
    assert [result_of(each).reward for each in (twin, rollout.play())] == [1, 0]
    assert len(rollout.memory.history.turns) == 3


def test_a_branch_sees_what_the_run_saw_and_a_reminder_only_once(server, start):
    server.script(call("add", amount=1), call("add", amount=1), call("add", amount=5), "Done")
    original = start(Tally(padding=40)).play()
    history = original.memory.history
    assert history.pages

    server.script(call("add", amount=1), "Done")
    branch = rewind(
        start(Tally(padding=40)), history.turns, history.events, original.context_sizes, 3
    )
    branch.play(reminder="Only 1 is missing.")

    *seen, reminder = server.requests[4]["messages"]
    assert seen == server.requests[2]["messages"]
    assert "Only 1 is missing." in reminder["content"]
    assert "Only 1" not in sent(server.requests[5])
    assert (result_of(original).reward, result_of(branch).reward) == (0, 1)


def test_a_reminder_joins_the_last_result_so_that_templates_keep_the_reasoning(server, start):
    server.script(call("add", amount=1), "Done")
    rollout = start(Tally())
    rollout.carry_out(rollout.next_message())
    rollout.play(reminder="Only 2 is missing.")
    last = server.requests[1]["messages"][-1]
    assert last["role"] == "tool"
    assert last["content"].startswith("The total is 1.")
    assert "Only 2 is missing." in last["content"]


def test_a_changed_environment_cannot_be_branched(server, start):
    server.script(call("add", amount=1), "Done")
    history = start().play().memory.history
    for changed, turn in ((Tally(padding=1), 1), (Tally(goal=4), 0)):
        with pytest.raises(Refused, match=f"at turn {turn}"):
            rewind(start(changed), history.turns, history.events, (0, 0, 0), 2)
