import json

import pytest

from memory.errors import Refused
from memory.events import Compaction
from memory.replays.lens import look, look_at_compaction
from memory.settings import for_budget
from memory.text.values import Sight, ValueSources
from memory.transcript import Message
from studio.demo import transcripts
from tests.support.long_runs import unprompted_booking
from tests.support.turns import calls, turns_of, user

TURNS = unprompted_booking().turns


def test_recent_k_has_lost_the_values_that_the_booking_uses():
    lens = look(TURNS, 11, for_budget(400, "recent-k"))

    lost = {(one.value, one.source.turn, one.source.key) for one in lens.used if not one.in_view}
    assert lost == {("card_90210", 1, "card_id"), ("RM7100", 2, "room_id")}
    assert (lens.fates[1], lens.fates[-1]) == ("gone", "kept")


def test_sam_has_them_in_view_with_their_keys_at_the_same_budget():
    lens = look(TURNS, 11, for_budget(400))

    assert [each.explained for each in lens.used] == [True, True]
    assert lens.fates[1:3] == ("cue", "cue")
    assert lens.recall.text in lens.messages[-1].content


def test_a_summarised_turn_is_told_from_one_that_is_gone():
    assert look(TURNS, 11, for_budget(600, "summary")).fates[1] == "summary"


def test_the_lens_reaches_from_turn_0_to_the_runs_end():
    assert look(TURNS, 0, for_budget(400)).messages == ()
    assert len(look(TURNS, len(TURNS), for_budget(400)).fates) == len(TURNS)
    with pytest.raises(Refused, match="no turn 99"):
        look(TURNS, 99, for_budget(400))


def test_a_value_from_the_opening_is_not_counted_for_it_never_leaves():
    turns = turns_of(user("Order AB1234."), calls("get", "AB1234 is sent"), calls("x", id="AB1234"))

    assert look(turns, 2, for_budget(100)).used == ()


@pytest.mark.parametrize(
    ("text", "in_view", "explained"),
    [
        ("card_id: card_90210", True, True),
        ("ids: RM7100, card_90210", True, False),
        ("card_id: card_902100", False, False),
    ],
)
def test_a_bare_value_is_in_view_but_not_explained(text, in_view, explained):
    sight, sources = Sight([Message("user", text)]), ValueSources(TURNS[:5]).of("card_90210")

    assert (sight.has("card_90210"), sight.explains("card_90210", sources)) == (in_view, explained)


def test_a_recorded_compaction_shows_what_it_dropped_and_where_that_was_needed():
    compaction = Compaction(turn=6, first_turn=1, last_turn=5, summary="Room RM7100 is quiet.")

    lens = look_at_compaction(TURNS, compaction)

    assert {each.value for each in lens.needed} == {"RM7100", "card_90210"}
    assert [
        (each.value, each.source.turn, each.turn) for each in lens.needed if not each.in_view
    ] == [("card_90210", 1, 11)]


def test_what_the_agent_learned_is_told_from_what_it_made_up():
    turns = turns_of(
        user("Sum it."),
        calls("sh", "wrote out_7.csv", command="total_rows = count"),
        calls("sh", "total_rows is unset", command="open out_7.csv"),
        calls("sh", command="total_rows = read out_7.csv"),
    )

    lens = look_at_compaction(turns, Compaction(turn=3, first_turn=1, last_turn=2))

    assert [(each.value, each.first_source.turn) for each in lens.learned] == [("out_7.csv", 1)]
    assert [each.value for each in lens.coined] == ["total_rows"]


def test_a_value_that_was_read_again_after_the_compaction_was_not_lost():
    read = calls("get", json.dumps({"card_id": "card_90210"}))
    turns = turns_of(user("Pay."), read, read, calls("pay", card_id="card_90210"))

    assert not look_at_compaction(turns, Compaction(turn=2, first_turn=1, last_turn=1)).needed


def test_the_demos_compaction_lost_something_that_was_needed():
    lenses = [look_at_compaction(run.turns, e) for run in transcripts() for e in run.events]

    assert any(not value.in_view for lens in lenses for value in lens.needed)
