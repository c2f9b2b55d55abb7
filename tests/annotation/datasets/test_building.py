import csv
import hashlib
import json
from dataclasses import replace

import pytest

from annotation.datasets.kinds import formats_of
from annotation.datasets.split import split_of
from annotation.kinds import Pivot
from memory.errors import Refused
from tests.support.datasets import (
    PlainEngine,
    asked,
    built,
    export,
    label,
    rating,
    read_rows,
    reviewed,
    run_of,
)

ENGINE = PlainEngine("extractive")
PIVOT = label(Pivot(reminder="Never refund\u2028a gift.", note="=1+1"), turn=4, reviewer="a")
RUN = reviewed(run_of(engine=ENGINE), PIVOT)
COMBINATIONS = [(k, f) for k in ("sft", "dpo", "kto", "rl", "labels") for f in formats_of(k)]


def attempts(tasks):
    return [replace(RUN, id=n, task=f"task {n % tasks}") for n in range(2 * tasks)]


@pytest.mark.parametrize(("kind", "format"), COMBINATIONS)
def test_the_same_inputs_give_the_same_bytes_with_true_hashes(tmp_path, kind, format):
    manifest = built(tmp_path / "a", attempts(3), kind=kind, format=format)
    built(tmp_path / "b", attempts(3), kind=kind, format=format)

    first, second = ({p.name: p.read_bytes() for p in (tmp_path / d).iterdir()} for d in "ab")
    assert first == second
    assert json.loads(first.pop("manifest.json"))["label_versions"] == {"1": 1}
    assert {f.name: f.sha256 for f in manifest.files} == {
        name: hashlib.sha256(data).hexdigest() for name, data in first.items()
    }
    assert sum(file.rows or 0 for file in manifest.files) == manifest.rows


def test_tasks_stay_on_their_side_and_rows_stay_the_same_as_data_is_added(tmp_path):
    runs = attempts(25)
    built(tmp_path / "few", runs[:20], kind="sft")
    built(tmp_path / "all", runs, kind="sft")

    tasks = []
    for name in ("train.jsonl", "validation.jsonl"):
        before, after = read_rows(tmp_path / "few" / name), read_rows(tmp_path / "all" / name)
        assert before == after[: len(before)] != []
        tasks.append({row["task_key"] for row in after})
    assert not tasks[0] & tasks[1]


def test_a_project_whose_only_task_is_held_out_is_told_how_to_train_on_it():
    held_out = next(run for run in attempts(50) if split_of(run.task, 0.1) == "validation")

    [warning] = export(held_out)[1].warnings
    _, manifest = export(held_out, validation_share=0)

    assert "set the validation share to 0" in warning
    assert (manifest.splits, manifest.warnings) == ({"train": 2, "validation": 0}, ())


def test_about_a_tenth_of_tasks_are_for_validation():
    assert 900 < sum(split_of(str(n), 0.1) == "validation" for n in range(10_000)) < 1100


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"kind": "dpo", "format": "verl"}, "verl has no format for dpo. Use one of: trl, llama"),
        ({"kind": "rl", "format": "llamafactory"}, "LLaMA-Factory has no format for rl"),
        ({"kind": "kto", "format": "openai"}, "has no format for kto"),
        ({"kind": "sft", "format": "csv"}, "'csv' is no format for sft"),
        ({"kind": "rl", "rows": "successful-runs"}, "no successful-runs rows for rl"),
        ({"kind": "sft", "format": "verl", "rows": "corrected-actions"}, "every agent turn"),
        ({"kind": "ppo"}, "no dataset kind 'ppo'"),
        ({"kind": "sft", "silence_ratio": "nan"}, "silence_ratio"),
        ({"kind": "sft", "min_ratings": 3}, "min_ratings"),
    ],
)
def test_a_recipe_that_no_trainer_takes_is_refused(tmp_path, recipe, message):
    with pytest.raises(Refused, match=message):
        built(tmp_path, [RUN], **recipe)
    assert not list(tmp_path.iterdir())


def test_the_card_gives_a_length_that_holds_the_longest_row_and_the_command(tmp_path):
    manifest = built(tmp_path / "a", [RUN], kind="sft")

    card = (tmp_path / "a" / "README.md").read_text()
    assert manifest.longest_row_tokens < manifest.max_length
    assert f"--max_length {manifest.max_length}" in card
    assert manifest.merge_rule in card
    assert all(f"| {reason} | {count} |" in card for reason, count in manifest.dropped.items())
    assert "The validation file is empty" in card
    assert "path: validation.jsonl" not in card


def test_rows_over_the_limit_are_counted():
    rows, manifest = export(RUN, silence_ratio=100)
    limit = manifest.longest_row_tokens - 1

    shorter, limited = export(RUN, silence_ratio=100, max_tokens=limit)

    assert limited.dropped[f"longer than {limit:,} tokens"] == len(rows) - len(shorter) > 0


def test_hosted_lines_are_traced_in_a_file_beside_them(tmp_path):
    built(tmp_path / "a", [RUN], kind="sft", format="openai")

    with (tmp_path / "a" / "sources.csv").open(encoding="utf-8-sig") as file:
        [source] = [row for row in csv.DictReader(file) if row["author"] == "person"]
    row = read_rows(tmp_path / "a" / f"{source['split']}.jsonl")[int(source["line"]) - 1]
    assert "a gift.</context_for_action>" in row["messages"][-1]["content"]


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_the_label_export_keeps_every_reviewers_rating(format):
    run = run_of(engine=ENGINE)
    recall = asked(run, ENGINE, "parcel2x")
    ratings = [
        label(rating(1), event=recall, reviewer="a"),
        label(rating(5), event=recall, reviewer="b"),
        label(rating(9), event=recall, reviewer="judge", origin="model"),
    ]

    rows, _ = export(reviewed(run, *ratings), kind="labels", format=format)

    assert [(row["reviewer"], row["origin"], row["coverage"]) for row in rows] == [
        ("a", "person", 1),
        ("b", "person", 5),
        ("judge", "model", 9),
    ]
    assert "is averaged" in export(reviewed(run, *ratings), kind="kto")[1].merge_rule
    assert (rows[0]["intent"], rows[0]["event_origin"]) == ("parcel2x", "asked")


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_nan_and_absent_rewards_are_unscored_and_zero_is_zero(format):
    runs = [replace(RUN, reward=reward) for reward in (float("nan"), None, 0.0)]
    rows, _ = export(*runs, kind="labels", format=format)
    assert [row["reward"] for row in rows] == [None, None, 0]


def test_csv_holds_no_formula(tmp_path):
    built(tmp_path / "a", [replace(RUN, reward=-1.0)], kind="labels", format="csv")

    with (tmp_path / "a" / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["note"], row["reward"]) == ("'=1+1", "-1.0")
