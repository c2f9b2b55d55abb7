"""When a replay recalls for an agent that never could, and what it asks."""

import json

import pytest

from memory.engines.extractive import ExtractiveEngine
from memory.events import Recall
from memory.replays.lens import look
from memory.replays.replay import replay
from memory.settings import for_trigger
from tests.support.turns import calls, says, turns_of, user

BUDGET = for_trigger(400)
PROFILE = {"gift_cards": [{"id": "gift_card_771", "amount": 40}], "newsletter": "weekly"}
ORDERS = [{"order_id": f"OR{n}551", "status": "sent", "total": n * 11} for n in range(1, 9)]
WAITING = [calls("wait", f"Still queued, {n} ahead. " * 20) for n in range(4)]
START = [user("Hello."), calls("profile", json.dumps(PROFILE)), calls("list", json.dumps(ORDERS))]


def recalls(*steps):
    turns = turns_of(*START, *WAITING, *steps, says("Done."))
    return [e for e in replay(turns, BUDGET, ExtractiveEngine()).events if isinstance(e, Recall)]


def test_nothing_is_recalled_without_an_occasion():
    assert not recalls(says("Anything else?") + user("No, thank you. Have a good day!"))


def test_naming_a_paged_record_brings_that_record_and_no_other():
    (recall,) = recalls(says("Which one?") + user("Hm. It is OR7551, I think."))

    assert recall.generated
    assert recall.intent == (
        "What do earlier turns say about order OR7551? The user said “It is OR7551, I think.”"
    )
    assert (
        recall.text == "[turn 2] list(): order_id: OR7551, status: sent, total: 77 (1 of 8 results)"
    )


def test_a_request_brings_what_speaks_to_it():
    (recall,) = recalls(says("How will you pay?") + user("Please use my gift card."))

    assert "gift_card_771, amount: 40" in recall.text
    assert "newsletter" not in recall.text


def test_a_value_whose_source_is_in_view_is_not_recalled():
    assert not recalls(calls("get", json.dumps(ORDERS[6]), saying="Reading OR7551."))


def test_the_agents_own_words_do_not_bring_a_recall_at_every_turn():
    found = recalls(*(calls("note", saying=f"Now OR{n}551.") for n in range(1, 9)))

    assert [recall.turn for recall in found] == [8, 12]


def test_a_recall_stays_in_view_after_its_turn():
    turns = turns_of(*START, *WAITING, says("Which?") + user("OR7551"), calls("note"), says("."))

    assert "total: 77" in look(turns, 9, BUDGET).messages[-1].content


SOURCE = (
    "    11\tdef to_cents(amount):\n"
    '    12\t    """Round."""\n'
    "    13\t    return round(amount, 2)\n"
    "    14\tRATE = 2\n"
)
VIEW = calls("bash", SOURCE, command="nl -ba ledger/money.py")
SCRIPT = calls("bash", "", command="cat <<'EOF' > check.py\nimport os\nprint(os.sep)\nEOF\nls")


def recalled_after(*steps, saying):
    turns = turns_of(user("Fix it."), *steps, *WAITING, calls("note", saying=saying), says("."))
    events = replay(turns, BUDGET, ExtractiveEngine()).events
    return [event.text for event in events if isinstance(event, Recall)]


def test_naming_a_function_brings_its_body():
    assert recalled_after(VIEW, saying="Is `to_cents` at fault?") == [
        "[turn 1] `nl -ba ledger/money.py`:\n"
        "  def to_cents(amount):\n      …\n      return round(amount, 2)"
    ]


def test_naming_a_file_brings_its_origin():
    assert recalled_after(SCRIPT, saying="The grader is check.py, I think.") == [
        "[turn 1] The agent wrote check.py itself:\n  …\n  print(os.sep)"
    ]


@pytest.mark.parametrize(
    ("steps", "saying"),
    [
        ([says("I will look at to_cents and ticket TK-4411.")], "Now to_cents, for TK-4411."),
        ([calls("bash", "11:def to_cents(amount):", command="grep -n def a.py")], "Now to_cents."),
        ([VIEW, calls("bash", command="sed -i s/2/3/ ledger/money.py")], "Now to_cents."),
        ([VIEW], "Now `Invoice.to_cents`."),
        ([calls("bash", command="sed -i s/2/3/ ledger/money.py")], "Now shop/money.py."),
        ([SCRIPT], "I added check.py for this."),
        ([calls("bash", command="git checkout ledger/money.py")], "Now ledger/money.py."),
    ],
    ids=[
        "own words",
        "no body",
        "edited since",
        "another class",
        "another file",
        "known origin",
        "undone",
    ],
)
def test_no_recall_is_made_that_would_add_nothing_or_mislead(steps, saying):
    assert not recalled_after(*steps, saying=saying)


def test_a_method_comes_with_its_class_and_not_at_all_among_overrides():
    method = "    def to_cents(self):\n        return 1\nRATE = 2\n"
    whole = calls("bash", f"class Price:\n{method}", command="cat money.py")
    part = calls("bash", method, command="tail -3 money.py")
    found = "8:    def to_cents(self):\n40:    def to_cents(self):"
    search = calls("bash", found, command="grep -n to_cents money.py")

    assert "in class Price:" in recalled_after(whole, saying="Now to_cents.")[0]
    assert "a class that it does not show" in recalled_after(part, saying="Now to_cents.")[0]
    assert not recalled_after(search, part, saying="Now to_cents.")


def test_a_definition_that_is_cut_short_is_recalled_only_if_it_reaches_the_point():
    start = calls("bash", "def to_cents(amount):\n    unit_rate = 2", command="head -2 money.py")

    assert recalled_after(start, saying="Does to_cents use unit_rate?")
    assert not recalled_after(start, saying="Does to_cents use round_half?")


def test_a_small_record_comes_whole_and_each_of_its_lists_is_named():
    record = {"trip_id": "TR4411", "guests": [{"name": "Liam"}], "paid": [{"card": "visa"}]}

    assert recalled_after(calls("get", json.dumps(record)), saying="Now TR4411.") == [
        "[turn 1] get(): trip_id: TR4411; in guests, name: Liam; in paid, card: visa"
    ]


def test_a_list_is_named_in_a_result_that_has_no_id():
    profile = {"saved_guests": [{"last_name": "Lee"}], "last_name": "Rossi"}
    request = says("Yes?") + user("Please correct the last name.")

    (recall,) = recalls(calls("account", json.dumps(profile)), *WAITING, request)

    assert recall.text.endswith("last_name: Rossi; in saved_guests, last_name: Lee")


def test_a_request_brings_all_of_an_address():
    account = calls("account", json.dumps({"address": {"street": "Elm 4", "city": "Oslo"}}))

    (recall,) = recalls(account, *WAITING, says("Where?") + user("Please use my Oslo address."))

    assert "Elm 4" in recall.text


def test_nothing_is_recalled_of_a_file_that_the_agent_is_running():
    assert not recalls(
        SCRIPT, *WAITING, calls("bash", "/", saying="Now check.py.", command="sh check.py")
    )


def test_an_item_that_the_agent_has_just_described_is_not_recalled():
    assert not recalls(says("OR7551 came to $77.") + user("Then OR7551 it is."))


def test_an_answer_to_a_list_brings_what_its_closing_words_single_out():
    listing = "\n\n".join(f"{n}. Order OR{n}551" for n in range(1, 7))
    answer = user("Yes, drop one of them.")

    (recall,) = recalls(says(f"{listing}\n\nOR5551 and OR6551 are alike.") + answer)

    assert "order OR5551 and order OR6551?" in recall.intent
    assert not recalls(says(listing) + answer)
