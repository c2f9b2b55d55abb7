"""Take clipped policy-gradient steps on an `oat` export, with torch and transformers alone.

    cuebook export --project trees --kind oat --format trl --out data
    python examples/train_oat.py data/train.jsonl --model HuggingFaceTB/SmolLM2-135M-Instruct

Start from the model that wrote the recalls. After a few steps the rows no longer show what the
model would write, so serve the new weights and grow new trees.
"""

import argparse
import json
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

CLIP = 0.2


@dataclass
class Sample:
    tokens: torch.Tensor
    reply_length: int
    advantage: float
    weight: float
    """A recall counts once, however many pages it read."""
    old: torch.Tensor | None = None


def read_groups(path: Path, tokenizer: Any) -> list[list[Sample]]:
    """Siblings stay together. Those that tie have no gradient, and are left out."""
    groups = defaultdict(list)
    with path.open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            prompt = tokenizer.apply_chat_template(
                row["prompt"], add_generation_prompt=True, tokenize=False
            )
            reply = row["completion"][0]["content"] + tokenizer.eos_token
            asked, said = tokenizer([prompt, reply], add_special_tokens=False)["input_ids"]
            sample = Sample(
                torch.tensor(asked + said), len(said), row["advantage"], 1 / row["steps"]
            )
            groups[row["group"]].append(sample)
    return [group for group in groups.values() if any(sample.advantage for sample in group)]


def log_probabilities(model: Any, sample: Sample) -> torch.Tensor:
    """Of each token of the reply. The prompt is never trained on."""
    tokens = sample.tokens.to(model.device)
    logits = model(tokens[None, :-1], logits_to_keep=sample.reply_length).logits[0]
    return -torch.nn.functional.cross_entropy(
        logits.float(), tokens[-sample.reply_length :], reduction="none"
    )


def objective(model: Any, sample: Sample) -> torch.Tensor:
    ratio = (log_probabilities(model, sample) - sample.old).exp()
    clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
    gain = torch.minimum(ratio * sample.advantage, clipped * sample.advantage)
    return gain.mean() * sample.weight


def train(model: Any, groups: list[list[Sample]], steps: int, rate: float) -> dict[str, float]:
    """One group to a step. Gives the mean objective over the groups used, before and after."""
    groups = random.Random(0).sample(groups, min(steps, len(groups)))
    samples = [sample for group in groups for sample in group]
    total = sum(sample.weight for sample in samples)
    with torch.no_grad():
        for sample in samples:
            sample.old = log_probabilities(model, sample)
    before = sum(sample.advantage * sample.weight for sample in samples) / total

    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, weight_decay=0)
    for step in range(steps):
        group = groups[step % len(groups)]
        for sample in group:
            (-objective(model, sample) / sum(each.weight for each in group)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()

    with torch.no_grad():
        after = sum(objective(model, sample).item() for sample in samples) / total
    return {"groups": len(groups), "rows": len(samples), "before": before, "after": after}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Take policy-gradient steps on an oat export.")
    parser.add_argument("rows", type=Path, help="train.jsonl of an oat export")
    parser.add_argument("--model", required=True, help="the model that wrote the recalls")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--learning-rate", type=float, default=1e-6)
    parser.add_argument("--out", type=Path, help="where to save the trained model")
    options = parser.parse_args(arguments)
    if options.steps < 1 or not options.rows.is_file():
        parser.error("give a file of rows that exists, and one step or more")

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    if not (groups := read_groups(options.rows, tokenizer)):
        parser.exit(1, "All siblings tie, so there is nothing to learn. Grow more trees.\n")
    # It loads in evaluation mode and stays there: dropout would put noise in the ratio.
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    print(json.dumps(train(model, groups, options.steps, options.learning_rate)))
    if options.out:
        model.save_pretrained(options.out)
        tokenizer.save_pretrained(options.out)


if __name__ == "__main__":
    main()
