import pytest

from memory.errors import Refused
from memory.plans.cutting import without_reasoning
from memory.plans.finding import find_plan, plan_at, revise, without_plan
from memory.transcript import Message, ToolCall
from tests.support.turns import calls, says, system, turns_of, user

STEPS = "1. Find the mug.\n2. Wash it.\n3. Shelve it."
TASK = user("Put a clean mug on the shelf.")
LOOK = says("look") + user("You see a sink.")


def texts(turns):
    return [message.text for turn in turns for message in turn.messages]


@pytest.mark.parametrize(
    "words",
    [
        f"Plan:\n{STEPS}",
        f"## Plan\r\n\r\n{STEPS}".replace(".\n", ".\r\n"),
        f"**Plan:**\n{STEPS}",
        f"<plan>\n{STEPS}\n</plan>",
        "PLAN: 1) find the mug 2) wash it",
        "Here is my step-by-step plan:\n- find the mug\n- wash it",
        "My plan is to find the mug, then wash it.",
        "Plan: find the mug, wash it at the sink, and shelve it.",
        "Here is my plan:\n\nFirst I find the mug, and then I wash it.",
        f"Plan for this task:\n{STEPS}",
        "To do this, I will:\nStep 1: find the mug\nStep 2: wash it",
        "计划如下：\n1、find the mug\n2、洗干净",
        STEPS,
    ],
)
def test_a_plan_message_is_found_however_it_is_written(words):
    turns = turns_of(TASK, LOOK, says(words), LOOK)
    plan = find_plan(turns)
    assert (plan.turn, plan.source) == (2, "message")
    assert texts(without_plan(turns, plan)) == texts(turns_of(TASK, LOOK, LOOK))


@pytest.mark.parametrize(
    "words",
    [
        f"Here are your flights:\n{STEPS}",
        f"You can change to another data plan:\n{STEPS}",
        f"```\n# Plan:\n{STEPS}\n```",
        f"<think>Plan:\n{STEPS}</think>go to sink",
        "I have no plan yet.",
        "Plan: Unlimited, 50 GB",
    ],
)
def test_other_lists_and_other_plans_are_not_the_plan(words):
    assert find_plan(turns_of(system(f"Plan:\n{STEPS}"), TASK, LOOK, says(words), LOOK)) is None


def test_a_requested_plan_goes_with_its_request_and_outranks_an_earlier_one():
    early = says(f"Plan:\n{STEPS}") + user("ok")
    request = user("Stop. Write out your complete plan. Do not act yet.")
    turns = turns_of(TASK, early, LOOK, request, says("Mug, sink, shelf."), user("Go on."), LOOK)
    plan = find_plan(turns)
    assert (plan.turn, plan.source, plan.has_request) == (3, "requested", True)
    assert texts(without_plan(turns, plan)) == texts(
        turns_of(TASK, early, LOOK, user("Go on."), LOOK)
    )


def test_an_observation_that_carries_the_request_stays():
    turns = turns_of(TASK, says("look"), user("You see a sink. Now state your plan."), says(STEPS))
    assert texts(without_plan(turns, find_plan(turns)))[1:] == ["look", "You see a sink. "]


def test_a_standing_instruction_to_plan_does_not_make_any_reply_a_plan():
    assert find_plan(turns_of(user("Fix the bug. Make a plan first."), says("On it."))) is None


@pytest.mark.parametrize(
    ("step", "left"),
    [
        (calls("ls", "a.py", saying=f"Plan:\n{STEPS}"), ["ls({})", "a.py"]),
        (says(f"Plan:\n{STEPS}\nAction: look"), ["\nAction: look"]),
    ],
)
def test_an_action_beside_the_plan_stays(step, left):
    turns = turns_of(TASK, step)
    assert texts(without_plan(turns, find_plan(turns)))[1:] == left


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("TodoWrite", {"todos": [{"content": "wash", "status": "pending"}]}),
        ("update_plan", {"plan": [{"step": "wash", "status": "pending"}]}),
        ("task_tracker", {"command": "plan", "task_list": [{"title": "wash"}]}),
        ("ExitPlanMode", {"plan": "wash"}),
        ("TaskCreate", {"subject": "wash"}),
        ("mcp__tasks__write_todos", {"todos": ["wash"]}),
        ("update_todo_list", "wash"),
    ],
)
def test_a_planning_call_goes_with_its_result_and_leaves_other_calls(tool, arguments):
    both = (ToolCall("a", tool, arguments), ToolCall("b", "ls", {}))
    results = [Message("tool", "a.py", call_id="b"), Message("tool", "noted", call_id="a")]
    viewing = calls("task_tracker", command="view")
    turns = turns_of(TASK, viewing, [Message("assistant", tool_calls=both), *results])
    plan = find_plan(turns)
    assert (plan.turn, plan.source) == (2, "tool")
    assert "wash" in plan.text
    assert texts(without_plan(turns, plan)[2:]) == ["ls({})", "a.py"]


def test_a_plan_given_with_the_task_counts_when_the_agent_has_none():
    turns = turns_of(user(f"Wash a mug.\n\n## Plan\n{STEPS}\n\nBe quick."), LOOK)
    plan = find_plan(turns)
    assert (plan.turn, plan.source) == (0, "given")
    assert texts(without_plan(turns, plan))[0].split() == ["Wash", "a", "mug.", "Be", "quick."]


def test_a_reviewer_can_choose_any_turn_that_says_something():
    turns = turns_of(TASK, says("Sink first, I think."), calls("note", text="shelf"), says(""))
    assert plan_at(turns, 1).text == "Sink first, I think."
    assert without_plan(turns, plan_at(turns, 2))[2].messages == ()
    with pytest.raises(Refused, match="says nothing"):
        plan_at(turns, 3)


def test_the_plan_in_force_follows_the_to_do_list_and_not_passing_remarks():
    turns = turns_of(
        TASK,
        calls("TodoWrite", todos=["find"]),
        says(f"Plan:\n{STEPS}"),
        calls("TodoWrite", todos=["wash"]),
        calls("TaskCreate", subject="shelve"),
    )
    plan, seen = None, []
    for previous, turn in zip((None, *turns), turns, strict=False):
        plan = revise(plan, previous, turn)
        seen.append(plan and plan.text)
    assert seen == [None, "- find", "- find", "- wash", "- wash\n- shelve"]


def test_strict_stripping_takes_only_the_agents_complete_reasoning():
    turns = turns_of(
        user("<think>mine</think>"),
        says("<think>wash</think>\ngo", reasoning="wash"),
        says("<think>cut off"),
    )
    assert texts(without_reasoning(turns)) == ["<think>mine</think>", "go", "<think>cut off"]
