import json
import re
import runpy
from collections import defaultdict
from itertools import cycle

import pytest
from django.urls import reverse

from studio.experiments.models import StoredTree
from tests.support.corpus import CHECKOUT
from tests.support.local_models import SMOLLM
from tests.support.memory_model import stage_of
from tests.support.studio import signed_in

TREES = "--environment short --trigger-tokens 700 --trees m --tasks 2 --branching 2"
FORGETFUL = "<b>Nothing</b> of note."


@pytest.fixture
def trees(command, server):
    """Trees from a model that quotes what was asked for at even seeds, and forgets at odd ones."""
    moods = defaultdict(cycle([True, False]).__next__)

    def model(request):
        prompt = request["messages"][-1]["content"]
        if stage_of(request) == "assessor":
            mark = 1 if FORGETFUL in prompt else 9
            return json.dumps({"relevance": mark, "coverage": mark, "consistency": mark})
        name = re.search(r"(?:seal of|the keeper) (\w+ \w+)\?", prompt)[1]
        facts = re.findall(rf"The (?:seal of {name} is S\d+|keeper of \w+ \w+ is {name})\.", prompt)
        is_careful = "seed" not in request or moods[request["seed"]]
        return " ".join(dict.fromkeys(facts)) if facts and is_careful else FORGETFUL

    server.then = model

    def grow(arguments="--depth 1"):
        assert "error" not in command("experiment", TREES, arguments)
        return list(StoredTree.objects.order_by("pk"))

    return grow


def exported(command, folder, arguments=""):
    summary = command("export", "--kind oat --format trl --out", folder, arguments)
    lines = (
        line for path in sorted(folder.glob("*.jsonl")) for line in path.read_text().splitlines()
    )
    return summary, [json.loads(line) for line in lines]


# The committee's threads keep their replies over connections of their own.
@pytest.mark.django_db(transaction=True)
def test_rows_hold_the_calls_as_they_were_made_with_both_rewards(trees, command, server, tmp_path):
    grown = trees("--depth 1 --assess")
    _, rows = exported(command, tmp_path, "--outcome-weight 0.25")

    sampled = [request["messages"] for request in server.requests if "seed" in request]
    assert len({row["node"] for row in rows}) == sum(len(tree.nodes) for tree in grown) == 4
    assert all(row["prompt"] in sampled for row in rows)
    for row in rows:
        assert row["reward"] == pytest.approx(
            0.25 * row["outcome_reward"] + 0.75 * row["recoverability_reward"]
        )
    last_steps = [row for row in rows if row["step"] == row["steps"]]
    assert {
        (
            row["completion"][0]["content"] == FORGETFUL,
            row["recoverability_reward"],
            round(row["advantage"]),
        )
        for row in last_steps
    } == {(True, 0.1, -1), (False, 0.9, 1)}


def test_the_page_shows_nested_recalls_as_text(trees, owner):
    tree = trees("--depth 2")[-1]
    client, address = signed_in(owner), reverse("tree", args=[tree.pk])
    page = client.get(address).text

    assert "Recall 2.1" in page
    assert "&lt;b&gt;Nothing&lt;/b&gt;" in page
    assert address in client.get(reverse("experiment", args=[tree.experiment_id])).text
    assert client.get(address, {"weight": "nan"}).status_code == 400
    recalls = tree.leaves.first().run.replays.get().events
    assert set(recalls.values_list("kind", "engine")) >= {
        ("page", "extractive"),
        ("recall", "model:small"),
    }


@pytest.mark.django_db(transaction=True)
def test_a_tree_that_lost_a_run_gives_no_rows(trees, command, owner, tmp_path):
    spoiled, whole = trees()
    client, address = signed_in(owner), reverse("run-delete", args=[spoiled.leaves.first().run_id])
    assert "its whole tree" in client.get(address).text
    client.post(address)
    assert "1 tree lost a run" in client.get(reverse("experiment", args=[whole.experiment_id])).text
    summary, rows = exported(command, tmp_path)

    assert {row["group"] for row in rows} == {f"{whole.pk}/root"}
    assert sum(summary["dropped"].values()) == 1
    assert "was deleted" in signed_in(owner).get(reverse("tree", args=[spoiled.pk])).text


@pytest.mark.models
@pytest.mark.once
@pytest.mark.django_db(transaction=True)
def test_the_example_moves_a_model_toward_the_better_sibling(trees, command, tmp_path):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    trees("--depth 1 --assess")
    _, rows = exported(command, tmp_path / "data")
    pair = [row for row in rows if row["group"] == rows[0]["group"] and row["step"] == row["steps"]]
    (tmp_path / "pair.jsonl").write_text("\n".join(map(json.dumps, pair)))
    example = runpy.run_path(str(CHECKOUT / "examples" / "train_oat.py"))
    [group] = example["read_groups"](tmp_path / "pair.jsonl", AutoTokenizer.from_pretrained(SMOLLM))
    # The first blocks alone show the same, in a sixth of the time.
    model = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32, num_hidden_layers=4)

    figures = example["train"](model, [group], steps=1, rate=1e-5)

    assert figures["after"] > figures["before"] + 0.01
    assert {round(sample.advantage) for sample in group} == {-1, 1}
