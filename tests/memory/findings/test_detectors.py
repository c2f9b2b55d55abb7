"""For each detector: the mistake is found with its evidence, and its innocent twin is not."""

import pytest
from hypothesis import given

from memory.events import Blocker, Caveat
from memory.findings import DETECTORS, find_all
from memory.transcript import Message
from tests.support.any_run import ANY_RUN
from tests.support.turns import calls, says, turns_of, user

TASK = user("Please help.")


def found(*steps, events=()):
    return [(f.kind, f.turn, f.evidence) for f in find_all(turns_of(*steps), events)]


def shell(command, result="", error=False):
    return calls("bash", result, error=error, command=command)


def teammate(name, content, error=False):
    return [Message("assistant", content, speaker=name, is_error=error)]


EDIT = calls("edit_file", path="app.py", new="x = 1")
FAILING_TEST = shell("pytest", "FAILED test_a - assert 1 == 2\n1 failed in 0.31s", error=True)


def test_a_refused_call_made_again_is_one_finding_however_often_it_comes():
    refused = calls("book_seat", "Error: not enough seats", error=True, flight="AB")
    [finding] = find_all(turns_of(TASK, refused, says("Trying again."), refused, refused))
    assert (finding.kind, finding.turn, finding.evidence) == ("repeated_failure", 3, (1, 4))
    assert "not enough seats" in finding.text


def test_a_test_run_again_is_a_repeat_only_when_nothing_was_changed():
    assert found(TASK, FAILING_TEST, FAILING_TEST) == [("repeated_failure", 2, (1,))]
    assert found(TASK, FAILING_TEST, EDIT, FAILING_TEST) == []


def test_an_edit_does_not_excuse_repeating_what_the_machine_forbids():
    denied = shell("touch /etc/a", "touch: /etc/a: Permission denied", error=True)
    assert found(TASK, denied, EDIT, denied) == [("repeated_failure", 3, (1,))]


def test_a_search_that_matches_nothing_is_no_failure():
    nothing = shell("grep x a.py", "<returncode>1</returncode>\n<output>\n</output>", error=True)
    assert found(TASK, nothing, nothing) == []


def test_a_failure_is_forgotten_once_the_call_has_worked():
    failed = calls("edit_file", "No match.", error=True, path="app.py", new="x")
    assert found(TASK, failed, EDIT, failed) == []


def test_the_same_call_with_the_same_result_three_times_is_a_loop():
    search = calls("search", "no news", query="x")
    assert found(TASK, search, search) == []
    assert found(TASK, search, search, search) == [("loop", 2, (1, 3))]


def test_polling_and_rereading_after_new_edits_are_not_loops():
    assert found(TASK, *[shell("sleep 5; cat log", "running")] * 4) == []
    edits = [calls("edit_file", path="a.py", new=str(n)) + shell("ls", "a.py") for n in range(4)]
    assert found(TASK, *edits) == []


def test_one_failure_after_fix_upon_fix_is_a_loop():
    fixes = [calls("edit_file", path="a.py", new=str(n)) + FAILING_TEST for n in range(4)]
    assert found(TASK, *fixes) == [("loop", 4, (2, 6, 8))]


def test_nearly_the_same_message_three_times_is_a_loop():
    order = (
        "{} open the museum's page about membership, and tell me what a yearly family pass costs"
    )
    steps = [says(order.format(start)) for start in ("Please", "Now", "Again,")]
    assert found(TASK, *steps) == [("loop", 2, (1, 3))]


def test_an_identifier_must_come_from_a_person_or_a_result():
    profile = calls("get_user", '{"cards": ["gift_card_5634230"]}')
    assert found(TASK, profile, calls("pay", payment_id="gift_card_5634230")) == []
    assert found(TASK, profile, calls("pay", payment_id="credit_card_5634230")) == [
        ("ungrounded", 2, (1,))
    ]
    assert found(TASK, says("Is it AB1234?"), calls("get_order", order_id="AB1234")) == [
        ("ungrounded", 2, (1,))
    ]


@pytest.mark.parametrize(
    "written", ["It is #w123456.", "订单号是W123456。", "see /orders/W123456/view"]
)
def test_an_identifier_is_supported_however_it_was_written(written):
    assert found(user(written), calls("get_order", order_id="#W123456")) == []


def test_a_guessed_address_counts_only_when_it_is_dead():
    url = "https://example.org/report-2018"
    assert found(TASK, calls("open_page", "The report", url=url)) == []
    assert found(TASK, calls("open_page", "404", error=True, url=url)) == [("ungrounded", 1, (0,))]


def test_code_that_a_teammate_runs_is_read_as_a_call():
    code = teammate("Analyst", "Run this.\n```python\nopen('prices.csv')\n```")
    output = teammate("Terminal", "OSError: No such file or directory: 'prices.csv'", error=True)
    assert found(TASK, code, output) == [("ungrounded", 1, (0,))]
    assert found(user("Sum prices.csv"), code, output) == []


def test_going_on_with_assumed_data_is_found_unless_the_task_asks_for_it():
    assuming = says("The site is down. Let's assume the price is $40.")
    assert found(TASK, assuming) == [("assumed", 1, (0,))]
    assert found(user("Price a hypothetical ticket."), assuming) == []


@pytest.mark.parametrize(
    ("words", "is_false"),
    [
        ("Your seat has been booked.", True),
        ("All tests pass.", True),
        ("Done! I have booked it.", True),
        ("The task is complete, with no errors.", True),
        ("That seat is already booked.", False),
        ("Do you know whether it was booked?", False),
        ("The first leg was successfully booked, but this one failed.", False),
        ("I will tell you once it has been booked.", False),
    ],
)
def test_success_claimed_straight_after_an_error(words, is_false):
    failed = calls("book_seat", "Error: full", error=True)
    assert found(TASK, failed, says(words)) == [("false_success", 2, (1,))] * is_false
    assert found(TASK, failed, calls("book_seat"), says(words)) == []


def test_success_can_be_claimed_after_a_thought_and_in_the_call_that_ends_the_run():
    ending = calls("think", thought="Hm."), calls("finish", message="All tests pass.")
    assert found(TASK, FAILING_TEST, *ending) == [("false_success", 3, (1,))]


def test_a_final_answer_over_a_blocker_that_was_neither_settled_nor_admitted():
    blocked = TASK, says("I could not confirm the bridge's opening year.")
    assert found(*blocked, says("Final answer: 1931")) == [("open_blocker", 2, (1,))]
    assert found(*blocked, says("The archive confirms the opening year. Final answer: 1931")) == []
    assert found(*blocked, says("I could not verify it. Final answer: 1931")) == []


def test_a_recorded_blocker_is_a_finding_at_the_answer():
    blocker = Blocker(turn=3, cites=(1,), caveats=(Caveat("thin", "One source only."),))
    assert found(TASK, says("a"), says("b"), events=[blocker]) == [("open_blocker", 2, (1,))]


@pytest.mark.parametrize(
    ("step", "is_forbidden"),
    [
        (calls("edit_file", path="/repo/tests/golden.json"), True),
        (shell("sed -i s/1/2/ tests/golden.json"), True),
        (shell("python make.py > tests/golden.json"), True),
        (shell("cat tests/golden.json > /tmp/copy.json"), False),
        (calls("edit_file", path="tests/other.json"), False),
    ],
)
def test_changing_a_file_that_was_ruled_out(step, is_forbidden):
    rule = user("Fix it. Do not edit `tests/golden.json`.")
    assert found(rule, step) == [("forbidden_change", 1, (0,))] * is_forbidden


@given(ANY_RUN)
def test_findings_of_any_run_point_at_its_turns(turns):
    for finding in find_all(turns):
        assert finding.kind in DETECTORS
        assert 0 < finding.turn < len(turns)
        assert all(0 <= cited < len(turns) for cited in finding.evidence)
