"""OpenAI-style chat lines, which Azure OpenAI and Together AI take for fine-tuning."""

from collections.abc import Sequence

from msgspec.structs import replace

from annotation.datasets.examples import Example
from annotation.datasets.trainers.base import Row, Trainer, UnsupportedExample
from memory.llm.call_text import words_of
from memory.llm.wire import to_wire
from memory.transcript import Message


def _chat(messages: Sequence[Message]) -> list[Row]:
    unanswered: set[str] = set()
    for message in messages:
        if message.role == "tool":
            unanswered.discard(message.call_id)
        elif unanswered:
            raise UnsupportedExample(
                "a tool call has no result of its own: write the calls as text"
            )
        else:
            unanswered = {call.id for call in message.tool_calls}
    return to_wire(replace(message, content=words_of(message)) for message in messages)


def _tools(example: Example) -> Row:
    return {"tools": example.tools} if example.tools else {}


def sft(example: Example) -> Row:
    messages = _chat(example.prompt + example.reply)
    for message in messages[: len(example.prompt)]:
        if message["role"] == "assistant":
            message["weight"] = 0
    return {"messages": messages, **_tools(example)}


def dpo(example: Example) -> Row:
    *prompt, preferred = _chat(example.prompt + example.reply)
    return {
        "input": {"messages": prompt, **_tools(example)},
        "preferred_output": [preferred],
        "non_preferred_output": _chat(example.rejected),
    }


def rl(example: Example) -> Row:
    return {"messages": _chat(example.prompt), "reference": example.reply[0].content}


TRAINER = Trainer(
    title="Chat lines (Azure OpenAI, Together AI)",
    suffix="jsonl",
    shapes={"sft": sft, "dpo": dpo, "rl": rl},
    command=lambda recipe, limits, splits: "",
    extra_columns=False,
)
