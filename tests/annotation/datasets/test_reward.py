import json
import subprocess
import sys
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.datasets.reward import compute_score, memory_reward, read_decision, score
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

PROMPT = "Never refund a gift. Order A1001 is a gift, shipped to depot 4."
REFERENCE = write_intervention("Order A1001 is a gift.")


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


def test_a_close_reminder_beats_an_invented_one_which_beats_silence():
    replies = ["A1001 is a gift, at depot 4.", "A1001 is a gift, at pier 9.", "Think.", None]
    scores = [score(PROMPT, write_intervention(text), REFERENCE, "reminder") for text in replies]
    assert 1 > scores[0] > scores[1] > scores[2] > scores[3] == 0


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


def test_an_assessor_gives_half_the_score_and_its_failure_costs_nothing(monkeypatch, caplog):
    marks = json.dumps({"relevance": 2, "coverage": 4, "consistency": 6})
    with ModelServer(marks, error(500), "No idea.") as server:
        monkeypatch.setenv("CUEBOOK_ASSESSOR_URL", server.url)
        monkeypatch.setenv("CUEBOOK_ASSESSOR_MODEL", "judge")
        scores = [score(PROMPT, "A gift.", "A gift.", "recall") for _ in range(3)]

    assert scores == [pytest.approx(0.7), 1, 1]
    assert len(caplog.records) == 2
    assert json.loads(server.requests[0]["messages"][1]["content"])["input"] == PROMPT
