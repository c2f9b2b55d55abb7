import json

import pytest

from memory.engines.extractive import ExtractiveEngine
from memory.events import Intervention
from memory.findings import find_all
from memory.replays.replay import replay
from memory.settings import PAPER
from tests.support.turns import calls, says, system, turns_of, user

RULES = system(
    "Basic economy flights cannot be modified.\nThe user cannot add insurance after booking.\n"
    "Anyone can change passengers. Basic economy can change cabin."
)
FAILING = calls("pay", "Error: card 4242 was declined", error=True, card="4242")


def reminders_in(turns):
    events = replay(turns, PAPER, ExtractiveEngine()).events
    return [event for event in events if isinstance(event, Intervention) and event.text]


def reminders(*steps):
    return reminders_in(turns_of(*steps, says("Done.")))


def reservation(code, cabin="economy", tool="get_reservation"):
    return calls(
        tool,
        json.dumps({"reservation_id": code, "cabin": cabin, "insurance": "no"}),
        reservation_id=code,
    )


def test_a_run_that_goes_well_gets_silence():
    assert not reminders(RULES, user("Cancel AB12CD."), reservation("AB12CD"), says("Cancelled."))


def test_a_repeated_error_is_brought_up_at_each_doubling_and_not_at_each_turn():
    found = reminders(user("Pay."), *[FAILING] * 7)

    assert [each.turn for each in found] == [3, 5]
    assert found[0].text == (
        "The same error came at turns 1 and 2: “Error: card 4242 was declined” "
        "The latest try was `pay(card=4242)`."
    )


def test_reading_a_file_a_third_time_is_a_repeat_only_if_nothing_has_changed():
    read, edit = calls("bash", "x = 1", command="cat a.py"), calls("bash", command="touch b.py")

    assert "“x = 1”" in reminders(user("Go."), read, read, read)[0].text
    assert not reminders(user("Go."), read, read)
    assert not reminders(user("Go."), read, read, edit, read)


def test_a_test_that_still_fails_after_one_edit_is_no_news():
    test = calls("bash", "AssertionError: 41 != 48", error=True, command="pytest")

    assert reminders(user("Go."), test, test)
    assert not reminders(user("Go."), test, calls("bash", command="touch a.py"), test)


def test_an_error_that_comes_back_brings_the_cause_that_was_found_for_it():
    test = calls("bash", "KeyError: 'zone'", error=True, command="pytest")
    detour = [calls("bash", f"{n}", command=f"cat {n}.py") for n in range(8)]

    (found,) = reminders(user("Go."), test, says("The root cause was a naive date."), *detour, test)

    assert found.forgetting == "diagnosis"
    assert "“The root cause was a naive date.” [turn 2]" in found.text


@pytest.mark.parametrize(
    ("request_", "cabin", "reminded"),
    [
        ("I want to change my flight.", "basic_economy", True),
        ("I want to change my flight.", "economy", False),
        ("I want to change the passenger on my flight.", "basic_economy", False),
        ("I need a refund, after a change of plans.", "basic_economy", False),
        ("Can I add insurance?", "economy", True),
        ("I don't need to add insurance.", "economy", False),
    ],
)
def test_a_rule_is_brought_up_only_when_the_request_runs_into_it(request_, cabin, reminded):
    found = reminders(
        RULES, user("It is AB12CD."), says("Yes?") + user(request_), reservation("AB12CD", cabin)
    )

    assert [each.forgetting for each in found] == ["requirement"] * reminded


def test_a_rule_comes_with_its_exception_and_not_for_a_record_that_nobody_named():
    lookup = reservation("AB12CD", "basic_economy")

    (found,) = reminders(RULES, user("Please change AB12CD."), lookup)

    assert "Also “Basic economy can change cabin.”" in found.text
    assert not reminders(RULES, user("Please change my flight."), lookup)


@pytest.mark.parametrize("clock", ["Today is 2031-03-09.", ""])
@pytest.mark.parametrize("placed", [{"placed_on": "2031-02-01"}, {}])
def test_a_rule_is_quoted_with_the_facts_on_which_it_turns_or_not_at_all(clock, placed):
    rules = system(f"{clock}\nSale orders cannot be returned after 14 days.")
    order = calls("get", json.dumps({"order_id": "NP-1001", "kind": "sale", **placed}))

    found = reminders(rules, user("I want to return NP-1001."), order)

    assert [each.text for each in found] == [
        "Order NP-1001 has kind: sale, placed_on: 2031-02-01 [turn 1]. “Today is 2031-03-09.” "
        "[turn 0] The rule is “Sale orders cannot be returned after 14 days.” [turn 0]"
    ] * bool(clock and placed)


@pytest.mark.parametrize(
    "rule", ["Don’t edit tests/gold.json.", "DO NOT MODIFY: Tests, configuration files"]
)
def test_the_reminder_and_the_finding_agree_on_what_was_to_be_left_alone(rule):
    for command, is_broken in [
        ("sed -i 's/1/2/' tests/gold.json", True),
        ("cat tests/gold.json", False),
        ("cat <<EOF > notes.md\nrm tests/gold.json\nEOF", False),
    ]:
        turns = turns_of(user(rule), calls("bash", command=command), says("."))
        assert len(reminders_in(turns)) == len(find_all(turns)) == is_broken


def test_a_claim_that_the_record_contradicts_is_brought_up():
    record = calls("get", json.dumps({"reservation_id": "AB12CD", "insurance": "no"}))

    (found,) = reminders(user("I bought travel insurance for it."), record)

    assert found.text.startswith("Reservation AB12CD has insurance: no [turn 1], although")


def test_a_file_that_was_asked_for_and_never_written_is_brought_up_late_in_the_run():
    task = user("Write the totals to /app/out.csv.")
    work = [calls("bash", f"{n}", command=f"cat {n}.csv") for n in range(21)]

    assert "/app/out.csv" in reminders(task, *work)[0].text
    assert not reminders(task, calls("bash", command="sum > /app/out.csv"), *work)


def test_errors_are_the_same_by_their_cause_and_not_by_their_closing_line():
    def build(cause):
        output = f"{cause}\nmake: *** [Makefile:192: build] Error 2"
        return calls("bash", output, error=True, command="make")

    header, link = build("a.c:1: error: zlib.h is missing"), build("ld: cannot find -lllvm")

    assert not reminders(user("Go."), header, link)
    assert "zlib.h is missing" in reminders(user("Go."), header, header)[0].text


def test_a_rule_about_one_thing_is_not_quoted_for_a_change_of_another():
    def asking(first):
        again = says("Sure?") + user("Yes, I need to change it for AB12CD.")
        return reminders(RULES, user(first), reservation("AB12CD", "basic_economy"), again)

    assert asking("I want to change my flights.")
    assert not asking("I want to change the passenger.")


def test_a_rule_that_the_agent_has_just_given_is_not_quoted_back():
    def after(words):
        answer = says(words) + user("Please change the flights of AB12CD.")
        return reminders(RULES, user("Hello."), reservation("AB12CD", "basic_economy"), answer)

    assert after("What can I do?")
    assert not after("Basic economy flights cannot be changed.")


@pytest.mark.parametrize(("made", "quoted"), [("14T16:00", False), ("14T14:00", True)])
def test_a_rule_is_not_quoted_while_its_time_limit_allows_the_action(made, quoted):
    rules = system(
        "The current time is 2024-05-15 15:00.\nAll orders can be cancelled within 24 hours. "
        "Otherwise, sale orders can be cancelled only by a manager."
    )
    order = {"order_id": "AB12CD", "kind": "sale", "created_at": f"2024-05-{made}"}
    read = calls("get_order", json.dumps(order), order_id="AB12CD")

    assert bool(reminders(rules, user("Please cancel AB12CD."), read)) == quoted
