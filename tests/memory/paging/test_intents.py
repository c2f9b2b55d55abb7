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
CARDS = {f"c{n}771": {"id": f"c{n}771", "kind": "gift card", "amount": n * 40} for n in (1, 2)}
PROFILE = {"account_id": "AC9001", "city": "Oslo", "membership": "basic", "cards": CARDS}
ORDERS = [{"order_id": f"OR{n}551", "status": "sent", "total": n * 11} for n in range(1, 9)]
WAITING = [calls("wait", f"Still queued, {n} ahead. " * 20) for n in range(8)]
START = [user("Hello."), calls("profile", json.dumps(PROFILE)), calls("list", json.dumps(ORDERS))]
PAYING = says("How will you pay?") + user("Please use my gift card.")


def recalls(*steps, start=START):
    turns = turns_of(*start, *WAITING, *steps, says("Done."))
    return [e for e in replay(turns, BUDGET, ExtractiveEngine()).events if isinstance(e, Recall)]


def test_nothing_is_recalled_without_an_occasion():
    assert not recalls(says("Anything else?") + user("No, thank you. Have a good day!"))
    assert not recalls(calls("note", saying="Now OR7551, of AC9001."))


def test_naming_a_paged_item_brings_that_item_and_no_other():
    (recall,) = recalls(says("Which one?") + user("Hm. It is OR7551, I think."))

    assert recall.generated
    assert recall.intent == (
        "What did earlier turns give for OR7551? The user said “It is OR7551, I think.”"
    )
    assert recall.text == (
        "[turn 2] list():\n  1 of 8, as {order_id, status, total}: {OR7551, sent, 77}"
    )


def test_describing_an_item_brings_every_such_item_with_its_id():
    (recall,) = recalls(PAYING)

    assert "{c1771, gift card, 40}, {c2771, gift card, 80}" in recall.text


def test_a_claim_brings_the_field_that_it_turns_on():
    (recall,) = recalls(says("No.") + user("But I am a gold member!"))

    assert "membership: basic" in recall.text


def test_a_record_is_recalled_as_it_last_was_and_not_once_a_change_has_reached_it():
    moved = calls("profile", json.dumps(PROFILE | {"city": "Bergen"}))
    charge = calls("pay", "Paid.", card="c1771")

    assert "city: Bergen" in recalls(PAYING, start=[*START, moved])[0].text
    assert not recalls(PAYING, start=[*START, charge])


def test_what_is_in_view_is_not_recalled():
    assert not recalls(says("OR7551 came to $77.") + user("Then OR7551 it is."))
    assert not recalls(says("You have c1771.") + user("Please use my gift card."))
    assert len(recalls(PAYING, PAYING)) == 1


def test_a_recall_stays_in_view_after_its_turn():
    turns = turns_of(*START, *WAITING, says("Which?") + user("OR7551"), calls("note"), says("."))

    assert "sent, 77" in look(turns, len(turns) - 1, BUDGET).messages[-1].content


def shown(source, command="nl -ba ledger/money.py"):
    return calls("bash", f"<output>\n{source}</output>", command=command)


def asking(question):
    return calls("note", saying=question)


SOURCE = (
    '    11\tdef to_cents(amount):\n    12\t    """Round."""\n    13\t    return round(amount, 2)\n'
)
VIEW = shown(f"{SOURCE}    14\tRATE = 2\n")
EDIT = calls("bash", "", command="sed -i s/2/3/ ledger/money.py")
SCRIPT = calls("bash", "", command="cat <<'EOF' > check.py\nprint(7)\nEOF")
QUESTION = asking("Is `to_cents` at fault?")
SEARCH = shown("11:def to_cents(amount):\n", "grep -n 'def to_cents' ledger/money.py")
TRACE = 'Traceback:\n  File "/app/ledger/money.py", line 13, in to_cents\nTypeError: no'
ERROR = calls("bash", TRACE, error=True, command="make")


def recalled(*earlier, at):
    return [recall.text for recall in recalls(at, start=[user("Fix it."), *earlier])]


@pytest.mark.parametrize("occasion", [QUESTION, SEARCH, ERROR])
def test_a_function_that_is_needed_again_brings_its_body(occasion):
    assert recalled(VIEW, at=occasion) == [
        "[turn 1] `nl -ba ledger/money.py`:\n"
        "  def to_cents(amount):\n      …\n      return round(amount, 2)"
    ]


def test_a_method_comes_with_its_class():
    source = "class Price:\n    def to_cents(self):\n        return 1\nRATE = 2\n"

    assert "in class Price:" in recalled(shown(source), at=QUESTION)[0]


def test_an_error_in_an_edited_file_brings_the_edit_and_not_the_old_body():
    assert recalled(VIEW, EDIT, at=ERROR) == [
        "[turn 2] The agent itself ran `sed -i s/2/3/ ledger/money.py`"
    ]


def test_naming_a_file_of_which_no_trace_is_in_view_brings_its_origin():
    (text,) = recalled(SCRIPT, *WAITING * 3, at=asking("The grader is check.py, I think."))

    assert text.startswith("[turn 1] The agent itself ran `cat <<'EOF' > check.py\n    print(7)")


@pytest.mark.parametrize(
    ("earlier", "occasion"),
    [
        ([VIEW], asking("So `to_cents` rounds.")),
        ([shown(SOURCE)], QUESTION),
        ([VIEW, EDIT], QUESTION),
        ([VIEW, shown(f"{SOURCE}    14\tRATE = 2\n", "cat shop/cash.py")], QUESTION),
        ([EDIT, calls("bash", command="git stash")], ERROR),
        ([EDIT, calls("bash", command="git checkout ledger/money.py")], ERROR),
        ([calls("bash", command="sed -i s/2/3/ shop/money.py")], ERROR),
        ([SCRIPT], asking("I added check.py for this.")),
        ([SCRIPT], calls("bash", "7", saying="Now check.py.", command="sh check.py")),
    ],
    ids=[
        "a mere mention",
        "cut short",
        "edited since",
        "two of that name",
        "put aside",
        "undone",
        "another file",
        "known origin",
        "being run",
    ],
)
def test_no_recall_is_made_that_would_add_nothing_or_mislead(earlier, occasion):
    assert not recalled(*earlier, at=occasion)
