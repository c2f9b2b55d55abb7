import json
from typing import get_args

import pytest

from memory.engines.extractive import ExtractiveEngine
from memory.events import Forgetting, Intervention
from memory.replays.replay import replay
from memory.settings import PAPER
from studio.demo import transcripts
from tests.support.turns import calls, says, system, turns_of, user

RULES = system(
    "Basic economy flights cannot be modified.\nThe user cannot add insurance after booking."
)
FAILING = calls("pay", "Error: card 4242 was declined", error=True, card="4242")


def reminders_in(turns):
    events = replay(turns, PAPER, ExtractiveEngine()).events
    return [event for event in events if isinstance(event, Intervention) and event.text]


def reminders(*steps):
    return reminders_in(turns_of(*steps, says("Done.")))


def reservation(code, cabin="economy", tool="get_reservation"):
    return calls(tool, json.dumps({"reservation_id": code, "cabin": cabin}), reservation_id=code)


@pytest.mark.parametrize("forgetting", get_args(Forgetting))
def test_each_kind_of_forgetting_in_the_demo_is_reminded_of_around_its_slip(forgetting):
    runs = [run for run in transcripts() if run.answer_key.get("forgetting") == forgetting]

    assert runs
    for run in runs:
        turns = [each.turn for each in reminders_in(run.turns) if each.forgetting == forgetting]
        assert any(-2 <= turn - run.answer_key["pivot_turn"] <= 1 for turn in turns), run.task_id


def test_a_run_that_goes_well_gets_silence():
    assert not reminders(RULES, user("Cancel AB12CD."), reservation("AB12CD"), says("Cancelled."))


def test_a_repeated_error_is_brought_up_at_each_doubling_and_not_at_each_turn():
    found = reminders(user("Pay."), *[FAILING] * 7)

    assert [each.turn for each in found] == [3, 5]
    assert found[0].text == (
        "The same error came at turns 1 and 2: “Error: card 4242 was declined” "
        "The latest try was `pay(card=4242)`."
    )


def test_reading_a_file_again_is_a_repeat_only_if_nothing_has_changed():
    read, edit = calls("bash", "x = 1", command="cat a.py"), calls("bash", command="touch b.py")

    assert reminders(user("Go."), read, read)
    assert not reminders(user("Go."), read, edit, read)


@pytest.mark.parametrize(
    ("request_", "cabin", "reminded"),
    [
        ("I want to change my flight.", "basic_economy", True),
        ("I want to change my flight.", "economy", False),
        ("I want to change the passenger name.", "basic_economy", False),
        ("I need a refund, after a change of plans.", "basic_economy", False),
        ("Can I add insurance?", "economy", True),
        ("I don't need to add insurance.", "economy", False),
    ],
)
def test_a_rule_is_brought_up_only_when_the_request_runs_into_it(request_, cabin, reminded):
    found = reminders(
        RULES, user("Hi."), says("Yes?") + user(request_), reservation("AB12CD", cabin)
    )

    assert [each.forgetting for each in found] == ["requirement"] * reminded


def test_changing_another_record_than_the_one_named_is_brought_up():
    looked_up = reservation("AB12CD"), reservation("XY34ZW")
    wrong = reservation("XY34ZW", tool="cancel_reservation")

    (found,) = reminders(user("Cancel AB12CD."), *looked_up, wrong)

    assert found.forgetting == "entity"
    assert not reminders(user("Cancel AB12CD. Then XY34ZW."), *looked_up, wrong, wrong)


def test_a_claim_that_the_record_contradicts_is_brought_up():
    record = calls("get", json.dumps({"reservation_id": "AB12CD", "insurance": "no"}))

    (found,) = reminders(user("I bought travel insurance for it."), record)

    assert found.text.startswith("Reservation AB12CD has insurance: no [turn 1], although")


def test_a_file_that_was_asked_for_and_never_written_is_brought_up_at_the_end():
    task, ending = user("Write the totals to /app/out.csv."), says("The task is complete.")

    assert "/app/out.csv" in reminders(task, ending)[0].text
    assert not reminders(task, calls("bash", command="sum > /app/out.csv"), ending)
