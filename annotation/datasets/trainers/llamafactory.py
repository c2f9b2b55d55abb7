"""LLaMA-Factory's ShareGPT format. It skips, with only a warning, a row that does not alternate."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby

from annotation.datasets.examples import Example
from annotation.datasets.recipe import Recipe
from annotation.datasets.trainers.base import (
    Limits,
    Row,
    Trainer,
    UnsupportedExample,
    shell_command,
)
from memory.llm.call_text import call_object, to_json, words_of
from memory.transcript import Message


def _conversation(messages: Sequence[Message], example: Example) -> Row:
    system = messages[0].content if messages[0].role == "system" else ""
    spoken = (message for message in messages if message.role != "system")
    sides = [
        _agent_side(list(group)) if by_agent else _other_side(list(group))
        for by_agent, group in groupby(spoken, lambda message: message.role == "assistant")
    ]
    if not sides or sides[0]["from"] != "human":
        # Some agents greet first, and a row has to start with the user.
        sides.insert(0, {"from": "human", "value": ""})
    tools = to_json(example.tools) if example.tools else ""
    return {"conversations": sides, "system": system, "tools": tools}


def _agent_side(messages: Sequence[Message]) -> Row:
    words = "\n\n".join(filter(None, map(words_of, messages)))
    calls = [call_object(call) for message in messages for call in message.tool_calls]
    if not calls:
        return {"from": "gpt", "value": words}
    # Its parser looks for these tags anywhere in the value. In JSON, "<" can be escaped.
    value = to_json(calls if len(calls) > 1 else calls[0]).replace("<", "\\u003c")
    if "<tool_call>" in words:
        raise UnsupportedExample(
            "LLaMA-Factory would take a <tool_call> tag in the agent's words for a call"
        )
    tagged = f"{words}\n<tool_call>{value}</tool_call>"
    return {"from": "function_call", "value": tagged if words else value}


def _other_side(messages: Sequence[Message]) -> Row:
    value = "\n\n".join(message.content for message in messages)
    return {"from": "observation" if messages[0].role == "tool" else "human", "value": value}


def _check_reply_stands_alone(example: Example) -> None:
    if example.prompt[-1].role == "assistant":
        raise UnsupportedExample("LLaMA-Factory cannot have a reply follow another agent message")


def sft(example: Example) -> Row:
    _check_reply_stands_alone(example)
    return _conversation(example.prompt + example.reply, example)


def dpo(example: Example) -> Row:
    _check_reply_stands_alone(example)
    pair = {"chosen": _agent_side(example.reply), "rejected": _agent_side(example.rejected)}
    return {**_conversation(example.prompt, example), **pair}


def kto(example: Example) -> Row:
    return {**sft(example), "kto_tag": example.desirable}


def dataset_info(recipe: Recipe, splits: Sequence[str]) -> dict[str, str]:
    further = {"dpo": ("chosen", "rejected"), "kto": ("kto_tag",)}.get(recipe.kind, ())
    columns = {"messages": "conversations"} | {name: name for name in ("system", "tools", *further)}
    info = {
        f"cuebook_{split}": {
            "file_name": f"{split}.jsonl",
            "formatting": "sharegpt",
            "ranking": recipe.kind == "dpo",
            "columns": columns,
        }
        for split in splits
    }
    return {"dataset_info.json": json.dumps(info, indent=2) + "\n"}


def command(recipe: Recipe, limits: Limits, splits: Mapping[str, int]) -> str:
    return shell_command(
        f'llamafactory-cli train --stage {recipe.kind} --do_train --model_name_or_path "$MODEL"',
        '--template "$TEMPLATE" --output_dir ../trained --dataset_dir . --dataset cuebook_train',
        f"--cutoff_len {limits.row}",
        "--mask_history" if recipe.rows in ("corrected-actions", "sampled-actions") else "",
        "--eval_dataset cuebook_validation --eval_strategy epoch" if "validation" in splits else "",
    )


TRAINER = Trainer(
    title="LLaMA-Factory",
    suffix="jsonl",
    shapes={"sft": sft, "dpo": dpo, "kto": kto},
    command=command,
    extra_files=dataset_info,
)
