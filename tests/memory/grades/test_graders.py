import pytest
from msgspec.structs import replace

from memory.grades.graders import reasons_for
from memory.transcript import FailedTest, GraderReport, Message, ToolCall
from tests.support.corpus import CORPUS, runs_in
from tests.support.turns import calls, says, transcript_of, user

BOOKING = {"guest_id": "ada", "rooms": [{"kind": "twin", "nights": 2}], "cots": 0}
TOO_LONG = BOOKING | {"rooms": [{"kind": "twin", "nights": 3}]}


def failed(*steps, **fields):
    return transcript_of(user("Help."), *steps, **{"outcome": "failure"} | fields)


def expecting(*actions, **grading):
    actions = [{"name": name, "kwargs": arguments} for name, arguments in actions]
    return {"task": {"actions": actions}, "grading": grading}


def found(run, tools=None):
    return [(reason.kind, reason.subject, reason.turn) for reason in reasons_for(run, tools)]


def test_calls_are_wrong_unwanted_or_missing():
    key = expecting(("book_room", BOOKING), ("send_receipt", {}), ("get_guest", {"id": "ada"}))
    steps = calls("list_rooms"), calls("book_room", **TOO_LONG), calls("drop_table", name="stays")
    run = failed(*steps, answer_key=key)
    assert found(run) == [
        ("wrong_call", "book_room", 2),
        ("unwanted_call", "drop_table", 3),
        ("missing_call", "send_receipt", None),
    ]
    wrong = reasons_for(run)[0]
    assert wrong.summary == "Called book_room with rooms[0].nights 3, expected 2."
    assert wrong.expected_call.arguments == BOOKING
    assert found(replace(run, outcome="success")) == []


def test_a_refused_attempt_is_no_difference():
    key = expecting(("book_room", BOOKING), ("charge_card", {"amount": 5}))
    run = failed(
        calls("book_room", "Error: full", error=True, **TOO_LONG),
        calls("book_room", **BOOKING),
        calls("cancel_room", "Error: too late", error=True),
        calls("charge_card", "Error: declined", error=True, amount=50),
        answer_key=key,
    )
    assert found(run) == [("missing_call", "charge_card", 4)]


def test_a_wrong_call_is_paired_with_the_one_on_its_record():
    key = expecting(*(("set_cots", {"stay_id": stay, "cots": 1}) for stay in "AB"))
    wrong, missing = reasons_for(failed(calls("set_cots", stay_id="B", cots=2), answer_key=key))
    assert [difference.name for difference in wrong.differences] == ["cots"]
    assert missing.expected_call.arguments["stay_id"] == "A"


def test_order_counts_only_when_nothing_else_explains_a_wrong_state():
    action, step = ("add_guests", {"names": ["a", "b"]}), calls("add_guests", names=["b", "a"])
    alone = expecting(action, info={"r_actions": 0.0})
    assert found(failed(step, answer_key=alone)) == [("wrong_call", "add_guests", 1)]
    assert found(failed(step, calls("pay"), answer_key=alone)) == [("unwanted_call", "pay", 2)]


def test_the_projects_word_on_a_tool_beats_the_logs_which_beats_the_guess():
    run = failed(calls("get_voucher"), answer_key=expecting())
    schema = {"function": {"name": "get_voucher"}, "annotations": {"readOnlyHint": False}}
    hinted = replace(run, tools=(schema,))
    assert found(run) == []
    assert found(hinted) == [("unwanted_call", "get_voucher", 1)]
    assert found(hinted, {"get_voucher": False}) == []


def test_tau2_gives_only_the_checks_that_its_reward_rests_on():
    actions = [
        {"name": name, "arguments": {}, "requestor": "user"} for name in ("toggle_a", "toggle_b")
    ]
    grading = {
        "reward_basis": ["ENV_ASSERTION", "COMMUNICATE"],
        "reward_breakdown": {"ENV_ASSERTION": 0.0, "COMMUNICATE": 0.0},
        "env_assertions": [{"env_assertion": {"func_name": "assert_signal"}, "met": False}],
        "communicate_checks": [{"info": "4", "met": False}, {"info": "5", "met": True}],
        "nl_assertions": [{"nl_assertion": "Is polite.", "met": False}],
    }
    by_user = [Message("user", tool_calls=(ToolCall("1", "toggle_a", {}),))]
    key = {"task": {"evaluation_criteria": {"actions": actions}}, "grading": grading}
    assert found(failed(says("Try it."), by_user, answer_key=key)) == [
        ("missing_call", "toggle_b", None),
        ("missing_output", "4", 1),
        ("failed_test", "assert_signal", None),
    ]


def test_calls_are_not_blamed_when_the_state_was_right():
    key = expecting(("book_room", BOOKING), reward_breakdown={"DB": 1.0, "COMMUNICATE": 0.0})
    assert found(failed(calls("book_room", **TOO_LONG), answer_key=key)) == []


def test_a_test_is_tied_to_the_turns_that_showed_it():
    tests = (
        FailedTest("tests/test_port.py::Berths::test_full[3]"),
        FailedTest("test_empty (ports.Berths)", passed_before=True),
    )
    steps = (
        calls("bash", result) for result in ("def test_full():", "test_empty_x", "test_full F")
    )
    run = failed(*steps, report=GraderReport(tests))
    assert found(run) == [("failed_test", tests[0].name, 3), ("broken_test", tests[1].name, None)]
    assert reasons_for(run)[0].cites == (1,)


def test_a_wrong_answer_comes_with_the_scorers_explanation():
    scores = {"form": {"value": "C"}, "judge": {"value": "I", "answer": "3", "explanation": "Off."}}
    [reason] = reasons_for(failed(says("Berth 3."), answer_key={"target": "14", "scores": scores}))
    assert (reason.kind, reason.subject, reason.turn) == ("wrong_answer", "14", 1)
    assert (reason.summary, reason.detail) == ("Answered “3”, expected “14”.", "Off.")


@pytest.mark.parametrize(
    ("metadata", "reply", "subject"),
    [
        ({"exit_status": "Submitted"}, "Done.", None),
        ({"termination": "user_stop", "error": False}, "Done.", None),
        ({"exit_status": "submitted (exit_cost)"}, "Done.", "cost limit (submitted (exit_cost))"),
        ({"termination": "max_steps"}, "Done.", "turn limit (max_steps)"),
        ({"exception": "AgentTimeoutError"}, "Done.", "time limit (AgentTimeoutError)"),
        ({"error": "KeyError: 'berth'"}, "Done.", "crash (KeyError)"),
        ({"error": "Agent reached maximum iteration."}, "Done.", "turn limit"),
        ({}, " ", "empty reply"),
    ],
)
def test_an_ending_is_a_reason_only_if_it_cut_the_run_short(metadata, reply, subject):
    run = failed(says(reply), metadata=metadata, outcome="unknown")
    assert found(run) == ([("stopped", subject, 1)] if subject else [])


@pytest.mark.corpus
def test_every_real_failure_has_a_reason_and_no_real_success_would():
    runs = runs_in("tau-bench", "tau2", str(CORPUS.parent / "graded"))
    assert all(reasons_for(run) for run in runs if run.outcome == "failure")
    assert sum(run.invalid.startswith("the tests never ran") for run in runs) == 5
    for run in runs:
        if (run.format, run.outcome) == ("tau-bench", "success"):
            blind = {"task": run.answer_key["task"], "grading": {}}
            assert found(replace(run, outcome="failure", answer_key=blind)) == []
