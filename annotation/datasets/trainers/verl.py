"""verl's Parquet formats."""

from collections.abc import Mapping

from annotation.datasets.examples import Example
from annotation.datasets.recipe import Recipe
from annotation.datasets.trainers.base import Limits, Row, Trainer, shell_command
from annotation.datasets.trainers.trl import chat

BATCH_SIZE = 32
EPOCHS = 3


def sft(example: Example) -> Row:
    return {"messages": chat(example.prompt + example.reply)}


def rl(example: Example) -> Row:
    source = example.source
    call = "recall" if source.call == "recall" else "intervention"
    return {
        "data_source": f"cuebook/{call}",
        "prompt": chat(example.prompt),
        "ability": "memory",
        "reward_model": {"style": "rule", "ground_truth": example.reply[0].content},
        "extra_info": {
            "split": example.split,
            "index": example.index,
            "call": source.call,
            # verl does not pass the prompt to a reward, and ours checks grounding against it.
            "prompt_text": example.prompt[-1].content,
        },
    }


def command(recipe: Recipe, limits: Limits, splits: Mapping[str, int]) -> str:
    validation = "validation" if "validation" in splits else "train"
    files = f"data.train_files=train.parquet data.val_files={validation}.parquet"
    # verl drops a batch that is not full, so with its own sizes a small dataset takes no step.
    rows = splits.get("train", 1)
    size = min(rows, BATCH_SIZE)
    saving = f"trainer.default_local_dir=../trained trainer.save_freq={rows // size}"
    schedule = (
        f"data.train_batch_size={size} trainer.total_epochs={EPOCHS} trainer.logger='[console]'"
    )
    if recipe.kind == "sft":
        return shell_command(
            "torchrun --standalone --nproc_per_node=1 -m verl.trainer.sft_trainer",
            files,
            f'model.path="$MODEL" data.max_length={limits.row}',
            f"data.max_token_len_per_gpu={max(limits.row, 8192)}",
            schedule,
            saving,
            "checkpoint.save_contents='[model,optimizer,extra,hf_model]'",
        )
    return shell_command(
        "python -m verl.trainer.main_ppo algorithm.adv_estimator=grpo",
        files,
        f"data.max_prompt_length={limits.prompt} data.max_response_length={limits.reply}",
        'actor_rollout_ref.model.path="$MODEL" actor_rollout_ref.rollout.n=8',
        "reward.custom_reward_function.path=reward.py",
        schedule,
        f"actor_rollout_ref.actor.ppo_mini_batch_size={size}",
        saving,
        "actor_rollout_ref.actor.checkpoint.save_contents='[model,optimizer,extra,hf_model]'",
    )


TRAINER = Trainer(
    title="verl",
    suffix="parquet",
    shapes={"sft": sft, "rl": rl},
    command=command,
    cannot_teach={
        "corrected-actions": "it trains on every agent turn of a row, the faulty ones included"
    },
    # Parquet would give each call the arguments of every other tool, as nulls.
    native_tool_calls=False,
)
