"""Supervised fine-tuning that one CPU core can afford.

Rows share their instructions, and rows of one task share most of the rest. So a batch is packed as
a tree of tokens, in which each shared beginning is computed once. The gradient is the same as for
separate rows.
"""

from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

TASKS_PER_STEP = 3
KEPT_BLOCKS = 4
"""Of the base model's 30. On a CPU, many steps of a shallow model beat a few of a deep one."""
LEARNING_RATE = 2e-3
WARMUP_STEPS = 10
DECIDING_TOKENS = 2
"""A reply's first tokens choose between a reminder and silence. They count as much as the rest."""


def fine_tune(base_model: str, rows: list[dict], out: Path) -> dict:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, get_linear_schedule_with_warmup

    tokenizer = AutoTokenizer.from_pretrained(base_model)
    model: Any = AutoModelForCausalLM.from_pretrained(
        base_model, dtype=torch.float32, num_hidden_layers=KEPT_BLOCKS
    )
    model.get_input_embeddings().requires_grad_(False)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    tasks = [list(group) for _, group in groupby(rows, itemgetter("task_key"))]
    starts = range(0, len(tasks), TASKS_PER_STEP)
    optimizer = torch.optim.AdamW(trained, LEARNING_RATE, betas=(0.9, 0.95), fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, WARMUP_STEPS, len(starts))

    losses = []
    for start in starts:
        batch = [row for task in tasks[start : start + TASKS_PER_STEP] for row in task]
        loss = _loss(model, [_tokens(tokenizer, row) for row in batch])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.item())
        print(f"step {len(losses)} of {len(starts)}: loss {losses[-1]:.3f}", flush=True)
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)
    return {"steps": len(losses), "last_losses": [round(loss, 3) for loss in losses[-5:]]}


def _tokens(tokenizer: Any, row: dict) -> tuple[list[int], list[int]]:
    prompt = tokenizer.apply_chat_template(
        row["prompt"], add_generation_prompt=True, tokenize=False
    )
    reply = row["completion"][0]["content"] + tokenizer.eos_token
    return tokenizer.encode(prompt), tokenizer.encode(reply)


def _loss(model: Any, batch: list[tuple[list[int], list[int]]]) -> Any:
    """On the replies only."""
    import torch

    nodes: dict[tuple[int, int], int] = {}
    paths, predicting, wanted, weights = [], [], [], []
    for prompt, reply in batch:
        path = [-1]
        for token in (prompt + reply)[:-1]:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(torch.tensor(path[1:]))
        predicting += path[-len(reply) :]
        wanted += reply
        rest = len(reply) - DECIDING_TOKENS
        weights += [1.0] * DECIDING_TOKENS + [DECIDING_TOKENS / rest] * rest

    positions = torch.zeros(len(nodes), dtype=torch.long)
    sees = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
    for along in paths:
        positions[along] = torch.arange(len(along))
        sees[along[:, None], along] = torch.ones(len(along), len(along), dtype=torch.bool).tril()
    logits = model(
        torch.tensor([[token for _, token in nodes]]),
        attention_mask=sees[None, None],
        position_ids=positions[None],
        logits_to_keep=torch.tensor(predicting),
        use_cache=False,
    ).logits[0]
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(wanted), reduction="none")
    return losses @ torch.tensor(weights) / len(batch)
