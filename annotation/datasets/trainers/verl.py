"""verl's Parquet formats."""

from collections.abc import Sequence

from annotation.datasets.examples import Example
from annotation.datasets.recipe import Recipe
from annotation.datasets.trainers.base import Limits, Row, Trainer, shell_command
from annotation.datasets.trainers.trl import chat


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


def command(recipe: Recipe, limits: Limits, splits: Sequence[str]) -> str:
    validation = "validation" if "validation" in splits else "train"
    files = f"data.train_files=train.parquet data.val_files={validation}.parquet"
    if recipe.kind == "sft":
        return shell_command(
            "torchrun --standalone --nproc_per_node=1 -m verl.trainer.sft_trainer",
            files,
            f'model.path="$MODEL" data.max_length={limits.row}',
            f"data.max_token_len_per_gpu={max(limits.row, 8192)}",
        )
    return shell_command(
        "python -m verl.trainer.main_ppo algorithm.adv_estimator=grpo",
        files,
        f"data.max_prompt_length={limits.prompt} data.max_response_length={limits.reply}",
        'actor_rollout_ref.model.path="$MODEL" actor_rollout_ref.rollout.n=8',
        "reward.custom_reward_function.path=reward.py",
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
