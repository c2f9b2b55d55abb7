import json

import pytest

from memory.engines.extractive import ExtractiveEngine
from memory.events import Intervention
from memory.findings import find_all
from memory.replays.replay import replay
from memory.settings import PAPER
from tests.support.turns import calls, says, system, turns_of, user

RULES = system("Sale orders cannot be returned.\nA manager may return sale orders.")
FAILING = calls("pay", "Error: card 4242 was declined", error=True, card="4242")
EDIT = calls("bash", command="touch b.py")
DETOUR = [calls("bash", f"{n}", command=f"cat {n}.py") for n in range(8)]
ASKING, OFFER = user("I want to return NP-1001."), "Shall I go on with the return?"


def reminders_in(turns):
    events = replay(turns, PAPER, ExtractiveEngine()).events
    return [event for event in events if isinstance(event, Intervention) and event.text]


def reminders(*steps):
    return reminders_in(turns_of(*steps, says("Done.")))


def order(code="NP-1001", tool="get_order", **fields):
    return calls(tool, json.dumps({"order_id": code, "kind": "sale", **fields}), order_id=code)


def agreed(offer=OFFER, answer="Yes."):
    return says(offer) + user(answer)


def test_a_refused_change_that_is_made_again_and_again_is_brought_up_once():
    (found,) = reminders(user("Pay."), *[FAILING] * 7)

    assert found.text == (
        'The very same call was made at turns 1 and 2: `pay({"card":"4242"})`. '
        "Each time it gave “Error: card 4242 was declined”"
    )


def test_reading_a_file_a_third_time_is_a_repeat_only_if_nothing_has_changed():
    read = calls("bash", "x = 1", command="cat a.py")

    assert "“x = 1”" in reminders(user("Go."), read, read, read)[0].text
    assert not reminders(user("Go."), read, read)
    assert not reminders(user("Go."), read, read, EDIT, read)
    assert not reminders(user("Go."), *[calls("bash", "no output", command=":")] * 3)


def test_an_error_that_is_reproduced_amid_other_work_is_no_repeat():
    def running(script):
        return calls("bash", "KeyError: 'zone'", error=True, command=f"python {script}.py")

    test, fix = running("check"), calls("bash", command="python fix.py")

    assert reminders(user("Go."), test, test, test)
    assert not reminders(user("Go."), test, test)
    assert not reminders(user("Go."), test, EDIT, test, fix, test, *DETOUR, test)
    assert not reminders(user("Go."), *map(running, "abc"))


def test_a_failure_that_no_edit_can_mend_is_brought_up_when_it_returns_long_after():
    missing = calls("bash", "bash: ed: command not found", error=True, command="ed a.py")

    (found,) = reminders(user("Go."), missing, EDIT, *DETOUR, missing)

    assert found.cites == (1, 11)


@pytest.mark.parametrize(
    ("call", "output", "quote"),
    [
        ({"old": "a  b"}, "No match for `a  b\n\tc`", "“No match for `a  b…”"),
        ({"command": "make"}, "a.c: error: no  zlib\nmake: Error 2", "“a.c: error: no  zlib…”"),
    ],
)
def test_an_error_is_quoted_by_its_cause_with_its_spacing(call, output, quote):
    failing = calls("bash" if "command" in call else "replace", output, error=True, **call)

    assert reminders(user("Go."), *[failing] * 3)[0].text.endswith(quote)


def test_a_rule_is_quoted_with_its_exception_once_the_agent_has_offered_what_it_restricts():
    (found,) = reminders(RULES, ASKING, order(), agreed())

    assert found.text == (
        "The agent said “Shall I go on with the return?” [turn 2] Order NP-1001 has kind: sale "
        "[turn 1]. The rule is “Sale orders cannot be returned.” [turn 0] "
        "Also “A manager may return sale orders.” [turn 0]"
    )


@pytest.mark.parametrize(
    "steps",
    [
        [ASKING, order()],
        [ASKING, order(kind="regular"), agreed()],
        [ASKING, order(), agreed("I cannot return it."), agreed("Why do you want a return?")],
        [ASKING, order(), agreed("Shall I return your deposit?")],
        [user("My parcel was returned."), order(), agreed("I am sorry about the return.")],
        [ASKING, order(), order(tool="update_order"), agreed()],
        [ASKING, order(), order("NP-2002", kind="new"), agreed(f"NP-1001? {OFFER}", "NP-2002.")],
    ],
    ids=["only read", "allowed", "refused", "other object", "past", "changed", "other record"],
)
def test_a_rule_is_not_quoted_unless_the_agent_is_about_to_break_it(steps):
    assert not reminders(RULES, *steps)


@pytest.mark.parametrize("clock", ["Today is 2031-03-09.", ""])
@pytest.mark.parametrize("placed", [{"placed_on": "2031-02-01"}, {}])
def test_a_rule_is_quoted_with_the_facts_on_which_it_turns_or_not_at_all(clock, placed):
    rules = system(f"{clock}\nSale orders cannot be returned after 14 days.")
    facts = "kind: sale, placed_on: 2031-02-01 [turn 1]. “Today is 2031-03-09.” [turn 0]"

    found = reminders(rules, ASKING, order(**placed), agreed())

    assert [facts in each.text for each in found] == [True] * bool(clock and placed)


@pytest.mark.parametrize(("made", "quoted"), [("14T16:00", False), ("14T14:00", True)])
def test_a_rule_is_not_quoted_while_its_time_limit_allows_the_action(made, quoted):
    rules = system(
        "It is now 2031-05-15 15:00.\nAll orders can be returned within 24 hours. "
        "Otherwise, sale orders can be returned only by a manager."
    )

    assert bool(reminders(rules, ASKING, order(created_at=f"2031-05-{made}"), agreed())) == quoted


@pytest.mark.parametrize(("wish", "quoted"), [("my vouchers", True), ("one of my vouchers", False)])
def test_a_limit_of_one_is_quoted_when_the_user_would_use_several(wish, quoted):
    rules = system("An order takes at most one voucher.")

    assert bool(reminders(rules, user("Hello."), agreed("Yes?", f"I use {wish}."))) == quoted


def test_a_claim_that_the_record_contradicts_is_brought_up_unless_the_agent_has_put_it_right():
    plans = system("Support is free on a paid plan, and not on a trial plan.")
    account = calls("get", json.dumps({"account_id": "AB12CD", "plan": "trial"}))
    claim = "I have a paid plan."

    (found,) = reminders(plans, user(claim), account)

    assert f"AB12CD has plan: trial [turn 1]. The user said “{claim}” [turn 0]" in found.text
    assert not reminders(plans, user("Hello."), account, agreed("You are on trial.", claim))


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


def test_a_file_that_was_asked_for_and_never_written_is_brought_up_late_in_the_run():
    task = user("Write the totals to /app/out.csv.")
    work = [calls("bash", f"{n}", command=f"cat {n}.csv") for n in range(21)]

    assert "/app/out.csv" in reminders(task, *work)[0].text
    assert not reminders(task, calls("bash", command="sum > /app/out.csv"), *work)
