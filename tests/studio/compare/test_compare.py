import re

import pytest

from memory.events import Intervention, Page, Recall
from memory.settings import PAPER, for_trigger
from memory.store.replays import append_events, save_replay
from studio.compare import attempts
from tests.support.reviewing import failure, mark
from tests.support.studio import signed_in
from tests.support.turns import calls, transcript_of, user


@pytest.fixture
def read(reviewer):
    return lambda address, **query: signed_in(reviewer).get(address, query).text


@pytest.fixture
def attempt(add_run):
    def add(name, seat, outcome="failure", reads=3):
        steps = [calls("get_leg", f"leg {leg}", leg=leg) for leg in range(reads)]
        steps += [calls("book", seat=seat), calls("pay")]
        fields = {"task_id": "7", "attempt": name, "outcome": outcome}
        return add_run(transcript_of(user("Book a seat."), *steps, **fields))

    return add


def headings(page):
    return re.findall(r'<section class="compared.*?<h2>(.*?)</h2>', page, re.DOTALL)


def test_one_click_sets_a_failure_beside_a_success_where_they_part(read, attempt, reviewer):
    run, _, _ = attempt("a", "<4A>"), attempt("b", "5B"), attempt("c", "9C", "success")
    mark(reviewer, run, 4)
    link = re.search(r'href="([^"]+)">Compare with a successful attempt', read(f"/runs/{run.pk}/"))
    page = read(link[1])
    assert headings(page) == [
        "They part here. The same tool, other arguments: seat",
        "The same in both",
    ]
    assert "&lt;4A&gt;" in page
    assert "9C" in page
    assert page.count("is-pivot") == 1
    assert "4 earlier steps" in page


def test_another_attempt_and_an_earlier_row_can_be_chosen(read, attempt):
    run, other, _ = attempt("a", "4A"), attempt("b", "5B"), attempt("c", "9C", "success")
    page = read(f"/runs/{run.pk}/compare/", **{"with": other.pk, "row": 0})
    assert "5B" in page
    assert len(headings(page)) == 6
    assert len(headings(read(f"/runs/{run.pk}/compare/", row=999))) == 1


def test_with_nothing_to_compare_the_pages_say_what_to_do(read, add_run):
    run = add_run(failure(1), replay=True)
    assert "Compare with" not in read(f"/runs/{run.pk}/")
    assert "Import more attempts" in read(f"/runs/{run.pk}/compare/")
    assert "Replay with other settings" in read(f"/runs/{run.pk}/compare/replays/")


def test_long_runs_give_a_small_page_and_too_long_ones_a_message(read, attempt, monkeypatch):
    run, _ = attempt("a", "4A", reads=5_000), attempt("b", "9C", reads=5_000)
    address = f"/runs/{run.pk}/compare/"
    assert "turn 5001" in read(address)
    page = read(address, row=2_500)
    assert (len(headings(page)), len(page) < 80_000) == (20, True)
    monkeypatch.setattr(attempts, "MAX_TURNS", 5_000)
    assert "Runs of up to 5,000 turns" in read(address)


def test_two_replays_open_at_the_first_turn_where_memory_differs(read, add_run, reviewer):
    run = add_run(failure(1))
    page = Page(turn=2, number=1, first_turn=1, last_turn=1, tokens=9, cue="Leg 0 was read.")
    silence, reminder = Intervention(turn=3), Intervention(turn=5, text="It is <basic> economy.")
    old = save_replay(run, PAPER, "extractive", [page, silence])
    save_replay(run, for_trigger(400), "tiny", [page, reminder])
    asked = Recall(turn=1, intent="Why?", pages=(), text="")
    append_events(old, [asked], origin="asked", asked_by=reviewer)

    address = f"/runs/{run.pk}/compare/replays/"
    assert "Compare with another replay" in read(f"/runs/{run.pk}/")
    shown = read(address)
    assert headings(shown) == ["They part here, before turn 5"]
    for text in ("It is &lt;basic&gt; economy.", "update_booking", "400 against 64,000"):
        assert text in shown
    assert read(address, row=0).count("Leg 0 was read.") == 2
    assert "the same memory at every turn" in read(address, replay=old.pk, **{"with": old.pk})


def test_an_incomplete_replay_is_marked_and_not_chosen(add_run, reviewer):
    run = add_run(failure(1))
    older, broken, newest = (save_replay(run, PAPER, name, []) for name in "abc")
    run.replays.filter(pk=broken.pk).update(complete=False)
    page = signed_in(reviewer).get(f"/runs/{run.pk}/compare/replays/")
    assert page.context["sides"] == [("replay", newest), ("with", older)]
    assert "Replayed, incomplete · b" in page.text


def test_a_replay_of_another_run_is_not_found(read, add_run):
    run, other = (add_run(failure(task), replay=True) for task in (1, 2))
    page = read(f"/runs/{run.pk}/compare/replays/", **{"with": other.replays.get().pk})
    assert "There is no replay" in page
