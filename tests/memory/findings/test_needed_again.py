"""What an agent went back for after a compaction, and what only looks like it."""

import pytest
from msgspec.structs import replace

from memory.events import Compaction
from memory.findings import find_all
from tests.support.turns import calls, says, turns_of, user

LISTING = "berths.py tides.py moorings.py harbour.toml README.md"
WRITES = calls("write_file", path="/app/check.py", content="print('ok')")
READS = calls("read_file", "print('ok')", path="/app/check.py")
SEARCHES = calls("bash", LISTING, command="ls /app")
FAILS = calls("bash", "bash: python: command not found", error=True, command="python a.py")
PAUSE = says("Thinking.") * 4


def found(before, after, **fields):
    turns = turns_of(user("Check the berths."), before, PAUSE, after)
    last = len(turns_of(before, PAUSE)) - 1
    cut = replace(Compaction(turn=last + 1, first_turn=1, last_turn=last), **fields)
    kinds = ("own_file", "needed_again")
    return [(f.kind, f.turn, f.evidence) for f in find_all(turns, [cut]) if f.kind in kinds]


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (WRITES, READS, "own_file"),
        (WRITES, READS + READS, "own_file"),
        (
            calls("bash", command="cat > /app/check.py <<'EOF'\nprint(1)\nEOF"),
            calls("bash", "print(1)", command="cd /app && cat check.py"),
            "own_file",
        ),
        (
            WRITES,
            READS + calls("edit_file", path="/app/check.py", old="a", new="b"),
            "needed_again",
        ),
        (SEARCHES, SEARCHES, "needed_again"),
        (FAILS, FAILS, "needed_again"),
    ],
)
def test_going_back_for_what_was_dropped_is_found_once(before, after, kind):
    assert found(before, after) == [(kind, 6, (1,))]


def test_a_file_that_the_summary_names_is_not_taken_as_new():
    assert found(WRITES, READS, summary="I wrote check.py.") == [("needed_again", 6, (1,))]


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        (WRITES, READS, {"first_turn": 2}),
        (WRITES, READS, {"position": 7, "kept": (0, 1, 2)}),
        (WRITES, READS, {"known": False}),
        (WRITES, calls("read_file", "x", path="/lib/check.py"), {}),
        (WRITES, WRITES + READS, {}),
        (SEARCHES, calls("bash", f"{LISTING} new.py", command="ls /app"), {}),
        (calls("bash", LISTING, command="pytest"), calls("bash", LISTING, command="pytest"), {}),
    ],
)
def test_what_stayed_in_view_or_has_changed_was_not_needed_again(before, after, fields):
    assert found(before, after, **fields) == []
