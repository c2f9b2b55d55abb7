import json
from dataclasses import replace

import pytest

from annotation.datasets.build import Empty
from annotation.datasets.event_lessons import REJECTED
from annotation.datasets.examples import UNGROUNDED
from annotation.datasets.merge import OUTRANKED, TIED
from annotation.datasets.selection import UNREVIEWED_EXTRACTIVE
from annotation.kinds import CueVerdict, MissedReminder, NoPivot, Pivot, ReminderVerdict
from memory.engines.model.answers import SILENCE, read_intervention
from tests.support.datasets import (
    REMINDS_AT,
    PlainEngine,
    asked,
    event_id,
    export,
    label,
    rating,
    reviewed,
    rows_for,
    run_of,
    target,
)

EXTRACTIVE = PlainEngine("extractive")
GIFT = "Never refund a gift."


def pivot(reminder=GIFT, turn=9, final=False, **fields):
    return label(Pivot(reminder=reminder, **fields), turn=turn, final=final)


def reminders(rows):
    return [read_intervention(target(row)).text for row in rows_for("reminder", rows)]


@pytest.mark.parametrize("engine", [None, EXTRACTIVE])
@pytest.mark.parametrize("turn", [0, 1, 9, 14])
def test_every_pivot_with_a_reminder_is_in_sft_and_rl(engine, turn):
    run = reviewed(run_of(engine=engine), pivot(turn=turn, category="requirement"))

    [row] = rows_for("reminder", export(run)[0])
    [prompt] = rows_for("reminder", export(run, kind="rl")[0])

    assert target(row) == f'<context_for_action kind="requirement">{GIFT}</context_for_action>'
    assert (row["run"], row["turn"], row["label_versions"]) == (1, max(turn, 1), "1v1")
    assert (row["author"], row["flags"]) == ("person", "")
    assert (prompt["prompt"], prompt["reference"]) == (row["prompt"], target(row))


@pytest.mark.parametrize("kind", ["sft", "dpo", "kto", "rl"])
def test_no_prompt_holds_a_later_turn_or_a_note(kind):
    run = run_of(engine=PlainEngine(), outcome="failure")
    recall = asked(run, PlainEngine())
    run = reviewed(
        run, pivot(note="HINDSIGHT"), label(rating(2, "A1002 is at depot 2."), event=recall)
    )

    rows, _ = export(run, kind=kind)

    assert len(rows) >= 2
    assert "HINDSIGHT" not in json.dumps(rows)
    for row in rows:
        prompt = json.dumps(row["prompt"])
        assert not any(f"parcel{later}x" in prompt for later in range(row["turn"], 15))


@pytest.mark.parametrize(
    "fields",
    [
        {"reminder": "Order A1012 is the gift."},
        {"reminder": "Customers hate waiting on weekends."},
        {"reminder": "The order is parcelled up as a gift, then done.", "evidence_turn": 14},
    ],
)
def test_a_reminder_written_with_hindsight_is_left_out_unless_asked_for(fields):
    run = reviewed(run_of(engine=EXTRACTIVE), pivot(**fields), pivot(turn=3))

    rows, manifest = export(run, grounded_only=False)

    assert [row["flags"] for row in rows_for("reminder", rows)] == ["", UNGROUNDED]
    assert any("invention" in warning for warning in manifest.warnings)
    assert reminders(export(run)[0]) == [GIFT]


def test_unreviewed_extractive_text_is_opt_in_and_counted():
    run = run_of(engine=EXTRACTIVE)

    with pytest.raises(Empty, match="Write the reminder on a pivot") as refusal:
        export(run)
    rows, _ = export(run, include_extractive=True)

    assert {row["author"] for row in rows} == {"extractive"}
    assert refusal.value.dropped[UNREVIEWED_EXTRACTIVE] == len(rows)


def test_each_call_of_a_model_is_a_row_or_is_counted():
    run = run_of(engine=PlainEngine())
    asked(run, PlainEngine(), "What was shipped to each depot?")
    events = [kept.event for kept in run.replays[0].events]

    rows, manifest = export(run)

    assert {row["call"] for row in rows} == {"cue", "recall", "bank", "reminder", "silence"}
    assert {row["author"] for row in rows} == {"model"}
    assert len(events[-1].pages) > 1
    made = sum(len(event.pages) if event.kind == "recall" else 1 for event in events)
    assert len(rows) + sum(manifest.dropped.values()) == made


@pytest.mark.parametrize(("ratio", "silences"), [(0, 0), (1, 2), (2.5, 5), (100, 7)])
def test_silences_are_sampled_in_proportion_and_only_before_any_pivot(ratio, silences):
    run = reviewed(run_of(engine=EXTRACTIVE), pivot(turn=10), pivot(turn=13), pivot("", turn=9))

    quiet = rows_for("silence", export(run, silence_ratio=ratio)[0])

    assert len(quiet) == silences
    assert {row["turn"] for row in quiet} <= set(range(1, 9)) - {REMINDS_AT}


def test_a_recall_is_kept_corrected_or_left_out_by_its_rating():
    run = run_of(engine=EXTRACTIVE)
    good, fixed, poor = (asked(run, EXTRACTIVE, f"Where is order A100{n}?") for n in (1, 2, 3))
    run = reviewed(
        run,
        label(rating(8), event=good),
        label(rating(2, "Order A1002 is at depot 2."), event=fixed),
        label(rating(3), event=poor),
    )

    rows, manifest = export(run)

    assert [(row["author"], row["label_versions"]) for row in rows] == [
        ("extractive", "1v1"),
        ("person", "2v1"),
    ]
    assert target(rows[1]) == "Order A1002 is at depot 2."
    assert "Where is order A1002?" in rows[1]["prompt"][-1]["content"]
    assert manifest.dropped[REJECTED] == 1
    assert len(export(run, min_rating=3)[0]) == 3
    assert [row["reference"] for row in export(run, kind="rl")[0]] == list(map(target, rows))


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ([(9, {}), (6, {})], True),
        ([(9, {}), (4, {})], False),
        ([(1, {}), (1, {}), (9, {"final": True})], True),
        ([(9, {}), (9, {}), (1, {"final": True})], False),
        ([(8, {}), (0, {"origin": "model"}), (0, {"origin": "import"})], True),
        ([(10, {"origin": "model"})], False),
    ],
)
def test_ratings_are_merged_by_the_stated_rule(labels, kept):
    run = run_of(engine=EXTRACTIVE)
    recall = asked(run, EXTRACTIVE)
    ratings = (label(rating(score), event=recall, **fields) for score, fields in labels)

    rows, manifest = export(reviewed(run, pivot(), *ratings))

    assert bool(rows_for("recall", rows)) == kept
    assert "is averaged" in manifest.merge_rule


def test_each_reviewers_reminder_is_a_row_until_an_adjudicator_decides():
    run, others = (
        run_of(),
        (pivot("A gift."), pivot("Refund no gift."), pivot("Never a gift.", turn=12)),
    )

    def kept(*final):
        return reminders(export(reviewed(run, *others, *final))[0])

    assert kept() == ["A gift.", "Refund no gift.", "Never a gift."]
    assert kept(pivot(GIFT, final=True)) == [GIFT]
    assert kept(pivot("", final=True)) == ["A gift.", "Refund no gift."]
    with pytest.raises(Empty) as refusal:
        kept(label(NoPivot(), final=True))
    assert refusal.value.dropped == {OUTRANKED: 3}


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([("helpful", "")], ["Order A1001 is a gift."]),
        ([("unneeded", "")], [None]),
        ([("harmful", GIFT)], [GIFT]),
        ([("helpful", ""), ("helpful", ""), ("harmful", "")], ["Order A1001 is a gift."]),
        ([("helpful", ""), ("harmful", "")], []),
    ],
)
def test_verdicts_decide_what_is_taught_at_a_reminder(verdicts, expected):
    run = run_of(engine=PlainEngine())
    event = event_id(run, "intervention", REMINDS_AT)
    bodies = (ReminderVerdict(verdict=verdict, correction=text) for verdict, text in verdicts)

    rows, manifest = export(reviewed(run, *(label(body, event=event) for body in bodies)))

    here = [r for r in rows if r["turn"] == REMINDS_AT and r["call"] in ("reminder", "silence")]
    assert [read_intervention(target(row)).text for row in here] == expected
    assert (TIED in manifest.dropped) == (not expected)


def test_a_missed_reminder_and_a_corrected_cue_replace_the_engines_text():
    run = run_of(engine=PlainEngine())
    run = reviewed(
        run,
        label(MissedReminder(reminder=GIFT), event=event_id(run, "intervention", 3), turn=3),
        label(CueVerdict(verdict="bad", correction="Order A1001."), event=event_id(run, "page")),
    )

    rows, _ = export(run, silence_ratio=100)

    assert GIFT in reminders(rows)
    assert not any(row["turn"] == 3 and target(row) == SILENCE for row in rows)
    assert target(rows_for("cue", rows)[0]) == "Order A1001."
    assert "Cue for page 1." not in map(target, rows)


@pytest.mark.parametrize(
    ("fields", "recipe", "reason"),
    [
        ({"incomplete": "5 attributes were dropped"}, {}, "the run is incomplete"),
        ({"outcome": "failure"}, {"successful_only": True}, "the run did not succeed"),
        ({"turn_count": 9}, {"min_turns": 10}, "the run is too short"),
    ],
)
def test_a_filter_leaves_out_a_run_and_counts_its_rows(fields, recipe, reason):
    run = reviewed(run_of(outcome="success"), pivot())

    rows, manifest = export(run, replace(run, id=2, **fields), **recipe)

    assert {row["run"] for row in rows} == {1}
    assert manifest.dropped[reason] == len(rows)
