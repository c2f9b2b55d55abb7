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
    assert recall.text == "[turn 2] list(): order_id: OR7551, status: sent, total: 77"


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
    ],
    ids=["own words", "no body", "edited since", "another class", "another file"],
)
def test_no_recall_is_made_that_would_add_nothing_or_mislead(steps, saying):
    assert not recalled_after(*steps, saying=saying)
