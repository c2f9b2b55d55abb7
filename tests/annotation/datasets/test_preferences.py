import pytest
from msgspec.structs import replace

from annotation.datasets.build import Empty
from annotation.kinds import Pivot, Preference, ReminderVerdict
from memory.engines.model.answers import SILENCE, write_intervention
from tests.support.datasets import (
    REMINDS_AT,
    PlainEngine,
    asked,
    event_id,
    export,
    label,
    rating,
    reviewed,
    run_of,
    target,
)

FIRST, SECOND = PlainEngine("model:first"), PlainEngine("model:second")
REMINDER = write_intervention("Order A1001 is a gift.", "requirement")
INTENT = "parcel2x"


def pairs(run):
    rows, _ = export(run, kind="dpo")
    return [(row["chosen"][0]["content"], row["rejected"][0]["content"]) for row in rows]


def judged(run):
    return [(target(row), row["label"]) for row in export(run, kind="kto", silence_ratio=0)[0]]


def two_recalls(other_intent=INTENT):
    run = run_of(engine=FIRST)
    first, second = asked(run, FIRST, INTENT), asked(run, SECOND, other_intent)
    texts = [kept.event.text for kept in run.replays[0].events[-2:]]
    return run, first, second, texts


@pytest.mark.parametrize(
    ("verdict", "better", "worse"), [("helpful", REMINDER, SILENCE), ("harmful", SILENCE, REMINDER)]
)
def test_a_verdict_sets_a_reminder_against_silence(verdict, better, worse):
    run = run_of(engine=FIRST)
    event = event_id(run, "intervention", REMINDS_AT)
    run = reviewed(run, label(ReminderVerdict(verdict=verdict), event=event))

    assert pairs(run) == [(better, worse)]
    assert judged(run) == [(better, True), (worse, False)]


def test_a_pivots_reminder_is_preferred_to_silence_and_to_the_draft_that_it_mends():
    mended, draft = "Order A1002 went to depot 2.", "Order A1002 went to depot 3."
    pivot = Pivot(category="fact", reminder=mended)
    run = reviewed(run_of(), label(pivot, turn=4, drafted_by="critic", draft=draft))

    better, worse = (write_intervention(text, "fact") for text in (mended, draft))
    assert pairs(run) == [(better, SILENCE), (better, worse)]
    assert judged(run) == [(better, True), (SILENCE, False)]


@pytest.mark.parametrize(
    ("verdicts", "better", "worse"),
    [(("helpful", "harmful"), SILENCE, REMINDER), (("harmful", "helpful"), REMINDER, SILENCE)],
)
def test_of_two_verdicts_on_one_reminder_in_two_replays_the_later_counts(verdicts, better, worse):
    run = run_of(engine=FIRST)
    [old] = run.replays
    again = [replace(kept, id=kept.id + 1000) for kept in old.events]
    run.replays[:] = replace(old, current=False), replace(old, events=again)
    event = event_id(run, "intervention", REMINDS_AT)
    bodies = (ReminderVerdict(verdict=verdict) for verdict in verdicts)
    run = reviewed(run, label(next(bodies), event=event), label(next(bodies), event=event + 1000))

    decisions = [row for row in export(run, calls=["intervention"])[0] if row["turn"] == REMINDS_AT]
    assert list(map(target, decisions)) == [better]
    assert pairs(run) == [(better, worse)]


def test_a_corrected_recall_is_worse_than_its_correction_but_bad_only_if_rated_so():
    run, first, _, (text, _) = two_recalls()
    good, poor = (reviewed(run, label(rating(n, "Depot 2."), event=first)) for n in (9, 2))

    assert pairs(good) == pairs(poor) == [("Depot 2.", text)]
    assert judged(good) == [("Depot 2.", True)]
    assert judged(poor) == [("Depot 2.", True), (text, False)]


def test_ratings_pair_two_replies_to_one_prompt():
    run, first, second, texts = two_recalls()
    run = reviewed(run, label(rating(2), event=first), label(rating(9), event=second))

    assert pairs(run) == [(texts[1], texts[0])]
    assert export(run, kind="dpo")[0][0]["label_versions"] == "1v1 2v1"


def test_preferences_go_by_majority_and_outweigh_ratings_in_a_pair():
    run, first, second, texts = two_recalls()
    for_first = label(Preference(), event=first, other_event=second)
    for_second = label(Preference(), event=second, other_event=first)
    votes = for_first, for_second, for_second
    ratings = label(rating(9), event=first), label(rating(2), event=second)

    assert pairs(reviewed(run, *votes)) == [(texts[1], texts[0])]
    assert judged(reviewed(run, *votes)) == [(texts[0], False), (texts[1], True)]
    assert pairs(reviewed(run, *votes, *ratings)) == [(texts[1], texts[0])]
    with pytest.raises(Empty, match="evenly split"):
        pairs(reviewed(run, for_first, for_second))


def test_recalls_for_different_intents_are_no_pair():
    run, first, second, _ = two_recalls("parcel3x")
    with pytest.raises(Empty, match="share no prompt"):
        pairs(reviewed(run, label(Preference(), event=first, other_event=second)))
