"""Exports of real runs, through `datasets` and TRL's own trainers. The labels are this test's.

The tiny model has SmolLM2's tokenizer and chat template, which are all that the rows meet.
"""

import importlib.util
import json
import math
import shlex
from itertools import islice
from pathlib import Path

import pytest

from annotation.kinds import Action, Pivot
from memory.engines.extractive import ExtractiveEngine
from memory.formats import read_path
from tests.support.corpus import CORPUS
from tests.support.datasets import asked, built, label, rating, read_rows, reviewed, run_of
from tests.support.local_models import SMOLLM

pytestmark = [pytest.mark.models, pytest.mark.corpus]

SHORT_RUN = "langfuse/openai-agents-2025-09-30.trace.json"
ON_A_CPU = (
    "--use_cpu --bf16 false --activation_checkpointing false --max_steps 1 --learning_rate 1e-4 "
    "--save_strategy no --report_to none --disable_tqdm true"
)


def real_runs(path, count, engine=None):
    found = (each.transcript for each in read_path(CORPUS / path) if hasattr(each, "transcript"))
    return [
        run_of(t.turns, engine=engine, id=n, outcome="success", tools=t.tools)
        for n, t in enumerate(islice(found, count))
    ]


@pytest.fixture(scope="module")
def run():
    [run] = real_runs(SHORT_RUN, 1, ExtractiveEngine())
    request = run.turns[0].messages[-1].content[:80]
    recall = asked(run, ExtractiveEngine(), request, turn=2)
    call = run.turns[1].tool_calls[0]
    return reviewed(
        run,
        label(Pivot(reminder=f"The user asked: {request}"), turn=2),
        label(rating(3, f"{request} {run.turns[1].text}"), event=recall),
        label(Action(tool=call.name, arguments=call.arguments_text), turn=2),
    )


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(SMOLLM)


@pytest.fixture
def load(tmp_path):
    from datasets import load_dataset

    def load_train(*arguments, **options):
        return load_dataset(*map(str, arguments), cache_dir=tmp_path / "cache", **options)["train"]

    return load_train


def trainer_for(model, manifest, rows, tmp_path, more_options, **arguments):
    """The trainer that the card's own command would make."""
    import trl

    _, name, *words = shlex.split(manifest.command.replace("\\\n", ""))
    words += [*ON_A_CPU.split(), *more_options.split(), "--output_dir", str(tmp_path / "trained")]
    parser = trl.TrlParser(getattr(trl, f"{name.upper()}Config"))
    config, _ = parser.parse_args_into_dataclasses(words, return_remaining_strings=True)
    trainer_class = getattr(trl, f"{name.upper()}Trainer")
    trainer = trainer_class(model, args=config, train_dataset=rows, **arguments)
    # Training only the last block spares two thirds of each step.
    trainer.model.requires_grad_(False)
    trainer.model.model.layers[-1].requires_grad_(True)
    return trainer


def assert_learns(trainer, steps=1):
    weights = trainer.model.model.layers[-1].mlp.down_proj.weight
    before = weights.detach().clone()
    result = trainer.train()
    assert result.global_step == steps
    assert math.isfinite(result.training_loss)
    assert not weights.equal(before)


@pytest.mark.parametrize(
    ("kind", "batch", "columns"),
    [
        ("sft", 1, {"completion": "input_ids"}),
        ("dpo", 1, {"chosen": "chosen_ids", "rejected": "rejected_ids"}),
        ("kto", 2, {"completion": "completion_ids"}),
    ],
)
def test_trl_takes_steps_and_keeps_every_target(
    run, load, tiny_folder, tmp_path, kind, batch, columns
):
    manifest = built(tmp_path / "data", [run], kind=kind)
    written = read_rows(tmp_path / "data" / "train.jsonl")

    options = f"--per_device_train_batch_size {batch}"
    trainer = trainer_for(tiny_folder, manifest, load(tmp_path / "data"), tmp_path, options)

    assert len(trainer.train_dataset) == len(written) == manifest.rows >= 2
    for column, tokens in columns.items():
        rendered = trainer.processing_class.batch_decode(list(trainer.train_dataset[tokens]))
        for row in written:
            assert any(f"{row[column][0]['content']}<|im_end|>" in text for text in rendered)
    assert_learns(trainer)


def test_grpo_takes_steps_with_the_exported_reward(run, load, tiny_folder, tmp_path):
    manifest = built(tmp_path / "data", [run], kind="rl")
    spec = importlib.util.spec_from_file_location("reward", tmp_path / "data" / "reward.py")
    spec.loader.exec_module(reward := importlib.util.module_from_spec(spec))
    scored = set()

    def memory_reward(**batch):
        scored.update(batch["reference"])
        return reward.memory_reward(**batch)

    def tie_breaker(completions, **_):
        """An untrained model's samples all score alike, which would give no gradient."""
        return [index / 100 for index in range(len(completions))]

    options = "--per_device_train_batch_size 2 --num_generations 2 --max_completion_length 20"
    options += f" --max_steps {manifest.rows}"
    rows = load(tmp_path / "data")
    rewards = [memory_reward, tie_breaker]
    trainer = trainer_for(tiny_folder, manifest, rows, tmp_path, options, reward_funcs=rewards)

    assert_learns(trainer, steps=manifest.rows)
    assert scored == {row["reference"] for row in read_rows(tmp_path / "data" / "train.jsonl")}
    assert manifest.calls.keys() == {"recall", "reminder", "silence"}


def test_calls_written_as_text_survive_a_template_that_drops_calls(run, load, tmp_path):
    manifest = built(
        tmp_path / "data", [run], kind="sft", rows="successful-runs", tool_calls="text"
    )

    trainer = trainer_for(SMOLLM, manifest, load(tmp_path / "data"), tmp_path, "--max_steps 1")

    [prepared] = trainer.train_dataset
    trained = trainer.processing_class.decode([t for t in prepared["labels"] if t >= 0])
    calls = [call for turn in run.turns for call in turn.tool_calls]
    assert calls
    assert all(call.name in trained and call.arguments_text in trained for call in calls)
    assert "<tool_response>" not in trained
    assert_learns(trainer, steps=1)


@pytest.mark.parametrize("rows", ["successful-runs", "corrected-actions"])
def test_native_calls_load_unchanged_and_render_once_encoded(run, load, tokenizer, tmp_path, rows):
    import trl

    runs = [run, *real_runs("tau-bench", 12)]
    built(tmp_path / "data", runs, kind="sft", rows=rows)
    file = tmp_path / "data" / "train.jsonl"
    template = (Path(trl.__file__).parent / "chat_templates" / "qwen2_5.jinja").read_text()

    loaded = load(tmp_path / "data")

    assert list(loaded) == read_rows(file)
    for row in loaded:
        messages = row.get("messages") or row["prompt"] + row["completion"]
        text = tokenizer.apply_chat_template(
            messages, json.loads(row["tools"]), chat_template=template, tokenize=False
        )
        for call in (call for message in messages for call in message.get("tool_calls", ())):
            assert json.dumps(call["function"], ensure_ascii=False) in text


def test_the_card_gives_the_types_that_datasets_would_guess_wrongly(run, load, tmp_path):
    action = label(Action(tool="book", arguments='{"date": "2024-05-20"}'), turn=1)
    dated = reviewed(run, action)
    built(tmp_path / "actions", [dated], kind="sft", rows="corrected-actions")
    built(tmp_path / "labels", [dated], kind="labels")

    assert list(load(tmp_path / "actions")) == read_rows(tmp_path / "actions" / "train.jsonl")
    assert load(tmp_path / "labels").features["coverage"].dtype == "int64"


def test_the_cards_length_setting_holds_the_longest_real_row(tokenizer, tmp_path):
    for name in ("tau-bench", "mini-swe-agent/deepseek_chat_dev"):
        [long_run] = real_runs(name, 1, ExtractiveEngine())
        folder = tmp_path / Path(name).name
        manifest = built(folder, [long_run], kind="sft", include_extractive=True)

        chats = [row["prompt"] + row["completion"] for row in read_rows(folder / "train.jsonl")]
        chats = sorted(chats, key=lambda chat: len(str(chat)))[-5:]
        longest = max(map(len, tokenizer.apply_chat_template(chats)["input_ids"]))
        assert manifest.max_length / 2 < longest <= manifest.max_length
