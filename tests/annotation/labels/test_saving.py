import json
import threading

import pytest
from django.db import connection

from annotation.kinds import Action, NoPivot, Pivot, Quote, Rating
from annotation.labels.access import labels_for
from annotation.labels.checks import Place, parse_body
from annotation.labels.quotes import Selected, find_quote, is_in_place
from annotation.labels.saving import save_credited_label, save_label, undo, withdraw_label
from memory.errors import Conflict, Forbidden, Refused
from memory.store.models import Member, StoredEvent
from memory.transcript import Message, ToolCall, Turn
from tests.support.bookings import booking
from tests.support.turns import says, turns_of, user


@pytest.fixture
def run(add_run):
    return add_run(booking(), replay=True)


def standing(person):
    return sorted(labels_for(person).values_list("kind", "turn"), key=str)


def test_editing_a_label_keeps_what_it_said_before(reviewer, run):
    save_label(reviewer, Pivot(note="first"), Place(run, 3))
    label = save_label(reviewer, Pivot(note="second"), Place(run, 3))

    assert labels_for(reviewer).count() == 1
    assert [v.body["note"] for v in label.versions.order_by("number")] == ["first", "second"]


def test_a_stale_edit_is_refused_and_changes_nothing(reviewer, run):
    save_label(reviewer, Pivot(note="first"), Place(run, 3), expected_version=0)
    save_label(reviewer, Pivot(note="newer"), Place(run, 3), expected_version=1)

    with pytest.raises(Conflict):
        save_label(reviewer, Pivot(note="stale"), Place(run, 3), expected_version=1)

    assert labels_for(reviewer).get().body["note"] == "newer"


def test_saying_no_pivot_withdraws_ones_own_pivots_and_one_undo_brings_them_back(
    reviewer, member, run
):
    save_label(member("bo"), Pivot(), Place(run, 1))
    save_label(reviewer, Pivot(), Place(run, 3))
    save_label(reviewer, Pivot(), Place(run, 5))

    save_label(reviewer, NoPivot(), Place(run))
    assert standing(reviewer) == [("no_pivot", None), ("pivot", 1)]

    undo(reviewer, run)
    assert standing(reviewer) == [("pivot", 1), ("pivot", 3), ("pivot", 5)]


def test_undo_walks_back_through_edits_and_withdrawals_until_nothing_is_left(reviewer, run):
    save_label(reviewer, Pivot(note="first"), Place(run, 3))
    withdraw_label(reviewer, save_label(reviewer, Pivot(note="second"), Place(run, 3)))

    notes = []
    for _ in range(3):
        undo(reviewer, run)
        notes.append([label.body["note"] for label in labels_for(reviewer)])

    assert notes == [["second"], ["first"], []]
    with pytest.raises(Refused, match="nothing of yours to undo"):
        undo(reviewer, run)


def test_only_its_author_withdraws_a_label_but_any_owner_a_final_one(reviewer, owner, member, run):
    personal = save_label(reviewer, Pivot(), Place(run, 3))
    final = save_label(owner, Pivot(), Place(run, 4), final=True)

    with pytest.raises(Forbidden):
        withdraw_label(owner, personal)
    with pytest.raises(Forbidden):
        withdraw_label(reviewer, final)
    withdraw_label(member("second-owner", "owner"), final)

    assert standing(owner) == [("pivot", 3)]


def test_a_demoted_owner_cannot_undo_her_final_label(member, run):
    ana = member("ana", "owner")
    save_label(ana, Pivot(), Place(run, 4), final=True)
    Member.objects.filter(user=ana).update(role="reviewer")
    save_label(ana, Pivot(), Place(run, 3))

    undo(ana, run)
    with pytest.raises(Forbidden):
        undo(ana, run)

    assert standing(ana) == [("pivot", 4)]


def test_undo_does_not_bring_back_a_final_label_that_another_owner_withdrew(owner, member, run):
    withdraw_label(member("bo", "owner"), save_label(owner, Pivot(), Place(run, 4), final=True))

    with pytest.raises(Refused, match="nothing of yours to undo"):
        undo(owner, run)


def test_people_models_and_imports_with_one_name_stay_apart(reviewer, run):
    save_label(reviewer, Pivot(), Place(run, 3))
    for origin in ("model", "import", "import"):
        save_credited_label(Pivot(), Place(run, 3), origin, reviewer.username)

    origins = sorted(labels_for(reviewer).values_list("origin", flat=True))
    assert origins == ["import", "model", "person"]


def test_a_label_stays_on_its_event_through_another_import_and_replay(reviewer, run, add_run):
    recall = StoredEvent.objects.filter(kind="recall").first()
    save_label(reviewer, Rating(relevance=1, coverage=2, consistency=3), Place.of_event(recall))

    assert add_run(booking(), replay=True, trigger_tokens=700) == run

    assert labels_for(reviewer).get().event.event == recall.event


@pytest.mark.parametrize(
    ("body", "turn", "cause"),
    [
        (Pivot(), 99, "99"),
        (Pivot(evidence_turn=99), 3, "99"),
        (Pivot(category="made-up"), 3, "requirement, fact"),
        (Pivot(evidence_turn=0, quote=Quote(0, 0, 3, "No!")), 3, "not at that place"),
        (Rating(relevance=1, coverage=1, consistency=1), 3, "belongs on a recall"),
        (Action(), 3, "should have said"),
        (Action(tool="book", arguments="[1]"), 3, "JSON object"),
    ],
)
def test_a_label_that_makes_no_sense_is_refused_with_its_cause(reviewer, run, body, turn, cause):
    with pytest.raises(Refused, match=cause):
        save_label(reviewer, body, Place(run, turn))
    assert standing(reviewer) == []


def test_nul_and_lone_surrogates_in_a_note_are_stored_visibly(reviewer, run):
    save_label(reviewer, parse_body("pivot", {"note": "a\0b\ud83d"}), Place(run, 3))

    assert labels_for(reviewer).get().body["note"] == "a␀b\ufffd"


def test_a_quote_counts_code_points_and_takes_the_nearest_occurrence():
    (_, turn) = turns_of(user("Go"), says("🙂 key, and\r\nanother key"))

    def quote(text, near):
        return find_quote(turn, [Selected(0, "content", text, near)])

    assert quote("key", near=0) == Quote(0, 2, 5, "key")
    assert quote("key", near=19).start == 20
    assert quote("and\nanother", near=0).text == "and\r\nanother"


@pytest.mark.parametrize(
    ("pieces", "quoted"),
    [
        ([(0, "reasoning", "the log")], "the log"),
        ([(0, "call 0", 'path="a.py"')], 'path":"a.py'),
        ([(0, "call 0", "one\ntwo")], "one\\ntwo"),
        ([(1, "content", "北京 café")], "\\u5317\\u4eac caf\\u00e9"),
        ([(0, "call 0", "two"), (1, "content", '{ "city"')], 'two"})\n{"city"'),
    ],
)
def test_words_are_quoted_from_any_part_of_a_turn_however_the_page_showed_them(pieces, quoted):
    call = ToolCall("a", "write", {"path": "a.py", "text": "one\ntwo"})
    asked = Message("assistant", "Writing.", "Read the log.", tool_calls=(call,))
    turn = Turn(1, (asked, Message("tool", json.dumps({"city": "北京 café"}), call_id="a")))

    quote = find_quote(turn, [Selected(*piece) for piece in pieces])

    assert quote.text == quoted
    assert is_in_place(quote, turn)


@pytest.mark.django_db(transaction=True)
def test_of_two_tabs_that_save_at_once_exactly_one_wins(reviewer, run):
    together, results = threading.Barrier(2), []

    def save(note):
        together.wait()
        try:
            save_label(reviewer, Pivot(note=note), Place(run, 3), expected_version=0)
            results.append(note)
        except Conflict:
            results.append("conflict")
        finally:
            connection.close()

    tabs = [threading.Thread(target=save, args=[note]) for note in ("a", "b")]
    for tab in tabs:
        tab.start()
    for tab in tabs:
        tab.join()

    assert sorted(results) == [labels_for(reviewer).get().body["note"], "conflict"]
