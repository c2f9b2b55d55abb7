import json
import re
from dataclasses import replace

import msgspec
import pytest

from annotation.datasets.build import Empty
from annotation.datasets.curriculum import UNCONFIRMED
from annotation.datasets.examples import DRAFT, NARROWED, SAME_STEP
from annotation.datasets.outlook import outlook
from annotation.datasets.replies import TOO_LONG, UNLISTED_HEADING
from annotation.kinds import CueVerdict, Pivot, Quote, Rating, Rejection, ReminderVerdict
from memory.engines.extractive import ExtractiveEngine
from memory.engines.model.answers import read_bank, read_intervention
from memory.state.requests import EngineError
from memory.transcript import Message, split_turns
from tests.support.datasets import (
    REMINDS_AT,
    PlainEngine,
    asked,
    event_id,
    export,
    label,
    reviewed,
    rows_for,
    run_of,
    target,
)
from tests.support.turns import calls, says, system, turns_of, user

BOOKING = {"booking_id": "ZFA04Y", "cabin": "economy", "insurance": "no", "name": "Zoe"}
REMINDER = "Booking ZFA04Y has no insurance, so it cannot be cancelled."
PIVOT_TURN = 13


def airline(*middle, last="cancel", **fields):
    middle = middle or [calls("search", f"Gate {n} is open.", gate=n) for n in range(11)]
    turns = turns_of(
        system("A booking without insurance cannot be cancelled."),
        user("Cancel my trip."),
        calls("get_booking", json.dumps(BOOKING), user="mia"),
        *middle,
        calls(last, "Done.", trip=1),
        says("Goodbye."),
    )
    return run_of(turns, **{"outcome": "failure"} | fields)


def pivot(reminder=REMINDER, evidence_turn=1, turn=PIVOT_TURN, quote=None, **fields):
    body = Pivot(reminder=reminder, evidence_turn=evidence_turn, quote=quote)
    return label(body, turn=turn, **fields)


def shown(row):
    return row["prompt"][-1]["content"]


@pytest.mark.parametrize("engine", [None, ExtractiveEngine(), PlainEngine()])
def test_a_pivot_with_evidence_teaches_to_store_recall_and_remind(engine):
    rows, _ = export(reviewed(airline(engine=engine), pivot()))
    bank, recall, reminder = (row for row in rows if row["label_versions"])

    *_, saved = read_bank(target(bank)).operations
    assert (bank["turn"], saved.cites) == (2, (1,))
    assert saved.content == "get_booking(user=mia): booking_id: ZFA04Y, insurance: no"
    assert [row["turn"] for row in rows_for("bank", rows)].count(2) == 1
    assert target(recall) == f"{saved.content} [turn 1]"
    assert json.dumps(BOOKING) in shown(bank)
    assert json.dumps(BOOKING) in shown(recall)
    answer = read_intervention(target(reminder))
    assert (answer.text, answer.forgetting) == (REMINDER, "fact")
    assert f"\n{answer.entries[0]} knowledge (turn 1): {saved.content}\n" in shown(reminder)
    assert "so it cannot" not in json.dumps([row["prompt"] for row in rows])


def test_a_word_that_only_the_evidence_holds_is_stored():
    view = calls("view", "Showing core/base.py\nkeyarr = asarray(key)\nreturn None", lines=3)
    run = airline(view, *(calls("search", f"Gate {n} is open.", gate=n) for n in range(10)))

    rows, _ = export(reviewed(run, pivot("core/base.py builds keyarr.", 2)))

    assert "keyarr = asarray(key)" in shown(rows_for("reminder", rows)[0])


def test_a_quote_is_stored_as_it_stands():
    quote = Quote(0, 2, 47, "booking without insurance cannot be cancelled")
    run = reviewed(airline(), pivot("Uninsured bookings cannot be cancelled.", 0, quote=quote))

    [bank] = rows_for("bank", export(run)[0])

    assert target(bank) == f'<knowledge turns="0">system: "{quote.text}"</knowledge>'


def test_evidence_that_the_window_would_clip_gets_a_window_of_its_own():
    def log(middle):
        lines = [f"line {n} of the build is fine" for n in range(300)]
        return calls("read", "\n".join((*lines, middle, *lines)), file=middle[:3])

    run = airline(log("first"), log("second"), log("The lock is held by worker_77."))
    [bank] = rows_for("bank", export(reviewed(run, pivot("worker_77 holds the lock.", 4, 5)))[0])

    assert "held by worker_77" in shown(bank)
    assert bank["flags"] == NARROWED


@pytest.mark.parametrize(
    ("written", "rows", "advice"),
    [
        (pivot(), ["bank update", "recall", "reminder", "silence"], ""),
        (pivot(""), [], "Write the reminder"),
        (pivot(evidence_turn=None), [], "“ZFA04Y”. Turn 1 has it: mark that"),
        (pivot(evidence_turn=0), ["bank update"], "add “[turn 1]”"),
        (
            pivot(f"{REMINDER} [turn 1]", 0),
            ["bank update"] * 2 + ["recall", "reminder", "silence"],
            "",
        ),
        (pivot("Zoe has a booking without insurance.", None), [], "“Zoe”. Turn 1 has it"),
        (pivot("Gate 10 is open.", None, 3), [], "only at turn 12, which is hindsight"),
        (pivot("Booking ZFA04Y is Noah's."), ["bank update", "recall"], "“Noah”. Use the run's"),
    ],
)
def test_the_reviewer_is_told_what_the_export_will_give(written, rows, advice):
    run = reviewed(airline(engine=PlainEngine("extractive")), written)

    found = outlook(run, run.reviews[0])

    assert found.rows == rows
    assert advice in " ".join(found.missing) if advice else not found.missing
    if rows:
        assert len(export(run)[0]) == len(rows)


def test_a_draft_is_opt_in_until_a_person_accepts_it():
    draft = pivot(origin="model", reviewer="critic")
    accepted = pivot(reviewer="ana", drafted_by="critic", draft=REMINDER)

    def marks(*labels, **recipe):
        rows, _ = export(reviewed(airline(), *labels), silence_ratio=0, **recipe)
        return [(r["drafted_by"], r["accepted_by"], DRAFT in r["flags"]) for r in rows]

    with pytest.raises(Empty, match=UNCONFIRMED):
        marks(draft)
    assert marks(draft, include_drafts=True) == [("critic", "", True)] * 3
    assert marks(draft, accepted, include_drafts=True) == [("critic", "ana", False)] * 3
    _, manifest = export(reviewed(airline(), accepted), silence_ratio=0)
    assert manifest.authors == {"model, accepted by a person": 3}
    rejection = label(Rejection(model="critic"), turn=PIVOT_TURN, drafted_by="critic")
    with pytest.raises(Empty):
        marks(draft, rejection, include_drafts=True)


def quiet(run, ratio=100):
    return rows_for("silence", export(run, silence_ratio=ratio)[0])


def test_silence_is_never_taught_in_a_loop_or_before_an_error():
    lookups = [calls("search", f"Gate {n} is open.", gate=n) for n in (1, 2, 2, 2, 3, 4)]
    run = reviewed(airline(*lookups), pivot(turn=8))
    assert sorted(row["turn"] for row in quiet(run)) == [1, 2, 3, 7]


def test_a_failure_that_has_no_pivot_gives_no_silence():
    assert quiet(run_of(engine=PlainEngine(), outcome="success"))
    assert not quiet(run_of(engine=PlainEngine(), outcome="failure"))


def test_silence_is_not_taught_where_a_reminder_was_helpful():
    run = run_of(engine=PlainEngine(), outcome="success")
    helpful = label(
        ReminderVerdict(verdict="helpful"), event=event_id(run, "intervention", REMINDS_AT)
    )
    assert len(turns := {row["turn"] for row in quiet(reviewed(run, helpful))}) == 13
    assert REMINDS_AT not in turns


def test_the_same_step_of_a_successful_attempt_is_the_first_silence():
    success = airline(calls("ask", "The airline cancelled it."), id=2, outcome="success")
    run = replace(reviewed(airline(), pivot()), read_attempts=lambda: [success])

    [row] = quiet(run, ratio=1)

    assert (row["run"], row["turn"], row["flags"]) == (2, 3, SAME_STEP)
    assert "(turn 1): get_booking(user=mia): booking_id: ZFA04Y, insurance: no" in shown(row)


def test_no_prompt_gets_both_a_reminder_and_silence_from_two_attempts():
    twin = airline(id=2, outcome="success")
    run = replace(reviewed(airline(), pivot()), read_attempts=lambda: [twin])
    assert {row["run"] for row in quiet(run)} == {1}


def test_rewound_and_private_messages_reach_no_row():
    messages = [message for turn in airline().turns for message in turn.messages]
    messages[4:4] = [
        Message("user", "SECRET booking ZFA04Y insurance", unseen="private"),
        Message("assistant", "SECRET plan", unseen="rewound"),
    ]
    run = run_of(split_turns(messages), outcome="success")
    run = reviewed(run, pivot(turn=14), pivot(turn=2))

    rows, manifest = export(run, silence_ratio=100)

    assert "SECRET" not in json.dumps([rows, export(run, rows="successful-runs")[0]])
    assert [row["turn"] for row in rows_for("reminder", rows)] == [14]
    assert manifest.dropped["the turn was rewound"] == 1


def test_each_criterion_of_a_rating_must_pass():
    engine = PlainEngine("extractive")
    run = run_of(engine=engine)
    uneven = label(Rating(relevance=7, coverage=4, consistency=10), event=asked(run, engine))
    with pytest.raises(Empty, match="under the threshold"):
        export(reviewed(run, uneven))


def test_an_approved_cue_takes_the_headings_that_its_prompt_lists():
    steps = [calls("update_seat", f"Seat {n}C is yours.", seat=f"{n}C") for n in range(11, 22)]
    run = airline(*steps, engine=ExtractiveEngine())
    pages = [kept for kept in run.replays[0].events if kept.event.kind == "page"]
    assert not any("\nConfirmed:" in page.event.cue for page in pages)

    rows, _ = export(reviewed(run, *(label(CueVerdict(verdict="good"), event=p.id) for p in pages)))

    assert len(rows) == len(pages)
    for row in rows:
        headings = re.findall(r"^([A-Z][a-z ]+):$", target(row), re.MULTILINE)
        assert headings
        assert all(f"\n{heading}: " in row["prompt"][0]["content"] for heading in headings)


class Failing(PlainEngine):
    def cue(self, request):
        raise EngineError("The server is down.")


@pytest.mark.parametrize(
    ("cue", "reason"),
    [
        ("Orders.\nConfirmed: order A1001 shipped.", None),
        ("Orders.\nShipped: order A1001.", UNLISTED_HEADING),
        ("Order shipped. " * 40, TOO_LONG),
    ],
)
def test_a_cue_written_for_a_failed_call_is_a_row_if_its_prompt_asks_for_it(cue, reason):
    run = run_of(engine=Failing("extractive"))
    run = reviewed(
        run, label(CueVerdict(verdict="bad", correction=cue), event=event_id(run, "page"))
    )
    if reason:
        with pytest.raises(Empty, match=reason):
            export(run)
    else:
        assert list(map(target, export(run)[0])) == [cue]


def test_a_row_declares_the_memory_tool_that_the_gateway_added():
    declared = {"type": "function", "function": {"name": "search", "parameters": {}}}
    turns = turns_of(user("Go."), calls("memory", "Gate 4.", goal="gate", pages=[1]), says("4."))

    [row], _ = export(run_of(turns, outcome="success", tools=(declared,)), rows="successful-runs")

    names = [tool["function"]["name"] for tool in msgspec.json.decode(row["tools"])]
    assert (names, row["flags"]) == (["search", "memory"], "")


def test_a_run_in_which_the_agent_greets_first_suits_llamafactory():
    turns = turns_of(system("Help."), says("Hi!"), user("Bye."), says("Bye."))

    [row], _ = export(
        run_of(turns, outcome="success"), rows="successful-runs", format="llamafactory"
    )

    assert [side["from"] for side in row["conversations"]] == ["human", "gpt"] * 2
