"""TRL's conversational formats."""

from collections.abc import Iterable, Mapping

from annotation.datasets.examples import Example
from annotation.datasets.recipe import Recipe
from annotation.datasets.trainers.base import Limits, Row, Trainer, shell_command
from memory.llm.call_text import call_object, to_json
from memory.transcript import Message


def chat(messages: Iterable[Message]) -> list[Row]:
    return [_message(message) for message in messages]


def _message(message: Message) -> Row:
    # Templates print a null content as "None" and fail on null calls, so neither is ever written.
    row: Row = {"role": message.role, "content": message.content}
    if message.reasoning:
        row["reasoning_content"] = message.reasoning
    if message.tool_calls:
        row["tool_calls"] = [
            {"type": "function", "function": call_object(call)} for call in message.tool_calls
        ]
    if message.role == "tool":
        row["name"] = message.tool_name
    return row


def _tools(example: Example) -> Row:
    """As text, because Arrow would give each schema the keys of all the others."""
    return {"tools": to_json(example.tools)} if example.tools is not None else {}


def sft(example: Example) -> Row:
    if example.source.call == "run":
        return {"messages": chat(example.prompt + example.reply), **_tools(example)}
    return {"prompt": chat(example.prompt), "completion": chat(example.reply), **_tools(example)}


def dpo(example: Example) -> Row:
    pair = {"chosen": chat(example.reply), "rejected": chat(example.rejected)}
    return {"prompt": chat(example.prompt), **pair, **_tools(example)}


def kto(example: Example) -> Row:
    return {**sft(example), "label": example.desirable}


def rl(example: Example) -> Row:
    return {"prompt": chat(example.prompt), "reference": example.reply[0].content}


def command(recipe: Recipe, limits: Limits, splits: Mapping[str, int]) -> str:
    options = {
        "sft": f"--max_length {limits.row}",
        "dpo": f"--max_length {limits.row}",
        "kto": f"--max_length {limits.row} --per_device_train_batch_size 4",
        "rl": f"--reward_funcs reward.memory_reward --max_completion_length {limits.reply}",
    }
    if recipe.kind not in options:
        return ""
    trainer = "grpo" if recipe.kind == "rl" else recipe.kind
    return shell_command(
        f'trl {trainer} --model_name_or_path "$MODEL" --dataset_name . --output_dir ../trained',
        options[recipe.kind],
        "--assistant_only_loss" if recipe.rows == "successful-runs" else "",
        "--dataset_test_split validation --eval_strategy epoch" if "validation" in splits else "",
    )


TRAINER = Trainer(
    title="TRL",
    suffix="jsonl",
    shapes={"sft": sft, "dpo": dpo, "kto": kto, "rl": rl, "oat": sft},
    command=command,
)
