import json
import subprocess
import sys
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.datasets.reward import (
    JudgeError,
    compute_score,
    memory_reward,
    read_decision,
    score,
)
from annotation.kinds import Pivot
from memory.engines.model.answers import SILENCE, read_intervention, write_intervention
from memory.llm.faults import ModelError
from tests.support.datasets import (
    PlainEngine,
    asked,
    built,
    export,
    label,
    rating,
    reviewed,
    run_of,
)
from tests.support.model_server import ModelServer, error


def labelled_run():
    engine = PlainEngine("extractive")
    run = run_of(engine=engine)
    recall = asked(run, engine)
    return reviewed(
        run,
        label(Pivot(reminder="Never refund a gift."), turn=3),
        label(Pivot(reminder="Order A1004 went to depot 4."), turn=9),
        label(rating(3, "Order A1002 was shipped to depot 2."), event=recall),
    )


def rewards(rows, policy):
    completions = [[{"role": "assistant", "content": policy(row)}] for row in rows]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return memory_reward(prompts=columns.pop("prompt"), completions=completions, **columns)


@pytest.mark.parametrize(
    "policy",
    [
        lambda row: SILENCE,
        lambda row: write_intervention("Never refund a gift."),
        lambda row: row["prompt"][-1]["content"],
        lambda row: write_intervention(row["prompt"][-1]["content"]),
        lambda row: row["reference"] + row["prompt"][-1]["content"] * 3,
        lambda row: "",
    ],
    ids=["always silent", "always remind", "copy", "copy in a reminder", "padded", "empty"],
)
def test_lazy_policies_score_well_below_the_reference(policy):
    rows, _ = export(labelled_run(), kind="rl")

    assert {row["call"] for row in rows} == {"reminder", "silence", "recall"}
    assert rewards(rows, lambda row: row["reference"]) == [1] * len(rows)
    assert fmean(rewards(rows, policy)) < 0.5


BOOKING = """<bank>
1f2e3d4c knowledge: reservation_id: ZFA04Y, insurance: no, cabin: economy, price: 1250
9a8b7c6d knowledge: reservation_id: K1NW8N, insurance: yes, cabin: business, price: 310
</bank>
[turn 3]
user: I am Mia, and I travel with Noah on 2024-05-20."""
TRUTH = (
    "Mia's economy booking ZFA04Y ($1250) has no insurance, "
    "so the policy does not allow cancelling it."
)
PARAPHRASES = [
    "Cancellation is ruled out: Mia did not insure ZFA04Y, her $1,250.00 economy trip.",
    "Reservation ZFA04Y (economy, 1250 USD) is uninsured, which means that she can't cancel.",
    "Because insurance wasn't bought for the May 20th economy trip ZFA04Y, its $1250 stays paid.",
]


def reminder_score(text, entries=("1f2e3d4c",)):
    reference = write_intervention(TRUTH, "fact", ["1f2e3d4c"])
    return score(BOOKING, write_intervention(text, "fact", entries), reference, "reminder")


@pytest.mark.parametrize("text", [TRUTH, *PARAPHRASES])
def test_a_right_reminder_scores_in_full_whatever_its_words(text):
    assert reminder_score(text) == 1


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        *(("ZFA04Y", "K1NW8N"), ("ZFA04Y", "ZFA05Y"), ("1250", "310"), ("1250", "1520")),
        *(("Mia", "Noah"), ("Mia", "Zoe"), ("economy", "business"), ("it.", "it [turn 9].")),
    ],
)
def test_a_wrong_name_or_value_scores_below_a_right_paraphrase(right, wrong):
    assert reminder_score(TRUTH.replace(right, wrong)) < 0.9


def test_the_same_words_reversed_score_nothing():
    lie = TRUTH.replace("has no", "has").replace("does not allow", "allows")
    assert reminder_score(lie) == 0


def test_the_right_entry_beats_none_which_beats_an_invented_one():
    right, other, none, invented = (
        reminder_score(TRUTH, entries) for entries in (["1f2e3d4c"], ["9a8b7c6d"], [], ["0000aaaa"])
    )
    assert right > other == none > invented


def test_words_without_the_values_earn_only_the_decision():
    text = "The booking has no insurance, so the policy does not allow cancelling it."
    assert reminder_score(text, entries=()) == pytest.approx(0.2)


PIECES = [SILENCE, "<context_for_action>", '<CONTEXT_FOR_ACTION kind="fact">', "word", " "]


@given(st.lists(st.sampled_from([*PIECES, "</context_for_action>"]), max_size=5).map("".join))
def test_the_reward_accepts_the_replies_that_the_engine_accepts(reply):
    try:
        expected = read_intervention(reply).text or ""
    except ModelError:
        expected = None
    assert read_decision(reply) == expected


def test_verl_rows_carry_what_the_reward_needs():
    rows, _ = export(labelled_run(), kind="rl", format="verl")

    for row in rows:
        truth = row["reward_model"]["ground_truth"]
        assert compute_score(row["data_source"], truth, truth, row["extra_info"]) == 1
        assert compute_score(row["data_source"], "Hm.", truth, row["extra_info"]) == 0


def test_the_exported_file_runs_without_cuebook(tmp_path):
    built(tmp_path, [labelled_run()], kind="rl")
    code = "import reward; print(reward.score('a gift', 'a gift', 'a gift', 'recall'))"

    printed = subprocess.check_output([sys.executable, "-SE", "-c", code], cwd=tmp_path, text=True)

    assert printed == "1.0\n"


def marks(consistency):
    return json.dumps({"relevance": 9, "coverage": 10, "consistency": consistency})


def test_only_a_judge_tells_a_lie_in_other_words_from_the_truth(monkeypatch):
    lie = "Mia insured her $1250 economy booking ZFA04Y, so she may cancel."
    assert reminder_score(lie) == reminder_score(PARAPHRASES[0])

    with ModelServer(marks(0), marks(10)) as server:
        monkeypatch.setenv("CUEBOOK_ASSESSOR_URL", server.url)
        monkeypatch.setenv("CUEBOOK_ASSESSOR_MODEL", "judge")
        scores = [reminder_score(lie), reminder_score(PARAPHRASES[0])]

    assert scores == pytest.approx([0.2, 0.92])
    assert json.loads(server.requests[0]["messages"][1]["content"])["input"] == BOOKING


def test_a_judge_is_tried_again_and_then_stops_the_training(monkeypatch):
    monkeypatch.setattr("annotation.datasets.reward.JUDGE_PAUSES", (0,))
    with ModelServer(error(500), marks(10), "No idea.", error(500)) as server:
        monkeypatch.setenv("CUEBOOK_ASSESSOR_URL", server.url)
        monkeypatch.setenv("CUEBOOK_ASSESSOR_MODEL", "judge")
        assert reminder_score(TRUTH) == pytest.approx(0.92)
        with pytest.raises(JudgeError, match="keeps failing"):
            reminder_score(TRUTH)
