"""Put exports through verl's and LLaMA-Factory's own loaders, under their cards' own commands.

    python benchmarks/other_trainers.py FOLDER...

Run it with a Python that has those trainers: their pins conflict with Cuebook's `models` extra.
It fails if a row is lost or a target does not reach the tokens. It takes no training step.
"""

import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def words_of(command: str) -> list[str]:
    command = command.replace("\\\n", "").replace("$MODEL", MODEL).replace("$TEMPLATE", "qwen")
    return shlex.split(command)


def through_llamafactory(manifest: dict[str, Any]) -> int:
    from llamafactory.data import get_dataset, get_template_and_fix_tokenizer
    from llamafactory.hparams.parser import _parse_train_args
    from llamafactory.model import load_tokenizer

    words = [*words_of(manifest["command"])[2:], "--use_cpu", "--overwrite_cache"]
    model, data, training, tuning, _ = _parse_train_args(words)
    tokenizing = load_tokenizer(model)
    tokenizer = tokenizing["tokenizer"]
    template = get_template_and_fix_tokenizer(tokenizer, data)
    stage = "rm" if tuning.stage == "dpo" else tuning.stage
    loaded = get_dataset(template, model, data, training, stage, **tokenizing)

    rows = map(json.loads, Path("train.jsonl").read_text().splitlines())
    for row, prepared in zip(rows, loaded["train_dataset"], strict=True):
        labels = prepared.get("chosen_labels") or prepared["labels"]
        trained = tokenizer.decode([token for token in labels if token >= 0])
        sides = [*row["conversations"], *([row["chosen"]] if "chosen" in row else [])]
        whole_run = manifest["recipe"]["rows"] == "successful-runs"
        for side in sides[1::2] if whole_run else sides[-1:]:
            names = re.findall(r'\{"name":"(\w+)","arguments"', side["value"])
            wanted = names if side["from"] == "function_call" else [side["value"]]
            assert all(part in trained for part in wanted), f"a target was lost: {wanted}"
    return len(loaded["train_dataset"]) + len(loaded.get("eval_dataset") or ())


def through_verl(manifest: dict[str, Any]) -> int:
    from hydra import compose, initialize_config_module
    from verl.trainer.ppo.reward import get_custom_reward_fn
    from verl.utils import hf_tokenizer
    from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset
    from verl.utils.dataset.rl_dataset import RLHFDataset

    is_rl = manifest["recipe"]["kind"] == "rl"
    overrides = [word for word in words_of(manifest["command"]) if re.match(r"\w[\w.]+=", word)]
    with initialize_config_module("verl.trainer.config", version_base=None):
        config = compose("ppo_trainer" if is_rl else "sft_trainer_engine", overrides)
    tokenizer = hf_tokenizer(MODEL)
    files = sorted({config.data.train_files, config.data.val_files})

    if is_rl:
        config.data.filter_overlong_prompts = True
        rows, reward = RLHFDataset(files, tokenizer, config.data), get_custom_reward_fn(config)
        for row in (rows[index] for index in range(len(rows))):
            truth = row["reward_model"]["ground_truth"]
            given = {name: row[name] for name in ("data_source", "extra_info")}
            assert reward(solution_str=truth, ground_truth=truth, **given) == 1
        return len(rows)

    rows = MultiTurnSFTDataset(files, tokenizer, config.data)
    for index, messages in enumerate(rows.messages):
        row = rows[index]
        trained = tokenizer.decode(row["input_ids"][row["loss_mask"].bool()])
        wanted = [message["content"] for message in messages if message["role"] == "assistant"]
        assert all(part in trained for part in wanted), f"a target was lost: {wanted}"
    return len(rows)


def main() -> None:
    os.environ["HF_DATASETS_CACHE"] = (cache := tempfile.TemporaryDirectory()).name
    for folder in [Path(name).resolve() for name in sys.argv[1:]]:
        os.chdir(folder)
        manifest = json.loads(Path("manifest.json").read_text())
        recipe = manifest["recipe"]
        check = through_verl if recipe["format"] == "verl" else through_llamafactory
        loaded = check(manifest)
        name = " ".join(recipe[field] for field in ("format", "kind", "rows"))
        print(f"{name}: {loaded} of {manifest['rows']} rows loaded", file=sys.stderr)
        assert loaded == manifest["rows"]
    cache.cleanup()


if __name__ == "__main__":
    main()
