"""A run as the acting agent's own model takes it: a chat, and the schemas of its tools."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from memory.llm.call_text import as_text
from memory.paging.tool import TOOL_NAME, TOOL_SCHEMA
from memory.transcript import Message, ToolCall, Turn

Schema = dict[str, Any]

JSON_TYPES = {
    str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"
}  # fmt: skip
DEEPEST_SCHEMA = 5


def chat_by_turn(turns: Sequence[Turn]) -> list[tuple[Message, ...]]:
    """Each turn as every chat template takes it: one system message at the very start, unique
    call ids, and results straight after their calls, in the calls' order."""
    numbers = count(1)
    system = "\n\n".join(m.content for m in turns[0].messages if m.role == "system")
    opening = [Message("system", system)] if system else []
    opening += (_as_user(m) for m in turns[0].messages if m.role != "system")
    chat = [tuple(opening)]
    for turn in turns[1:]:
        said, *rest = turn.messages
        calls, results = [], []
        for call in said.tool_calls:
            call_id = f"call{next(numbers):05}"  # Mistral's templates want nine letters or digits.
            calls.append(replace(call, id=call_id))
            answers = (m for m in rest if m.role == "tool" and m.call_id == call.id)
            if result := next(answers, None):
                rest.remove(result)
                results.append(
                    Message("tool", result.content, call_id=call_id, tool_name=call.name)
                )
        agent = Message("assistant", said.content, said.reasoning, tuple(calls))
        chat.append((agent, *results, *map(_as_user, rest)))
    return chat


def offered_tools(
    declared: Sequence[Schema], calls: Iterable[ToolCall]
) -> tuple[tuple[Schema, ...], tuple[Schema, ...]]:
    """The schemas that are known, and outlines of the other tools that these calls show."""
    # MCP's annotations are for the harness. No model was sent them.
    known = [{key: tool[key] for key in tool if key != "annotations"} for tool in declared]
    names = set(map(tool_name, declared))
    arguments: dict[str, list[Schema]] = defaultdict(list)
    for call in calls:
        if call.name not in names:
            arguments[call.name].append(call.arguments if isinstance(call.arguments, dict) else {})
    # The gateway and rollouts add the memory tool to those that the agent declared.
    if any("goal" in given for given in arguments.get(TOOL_NAME, ())):
        known.append(TOOL_SCHEMA)
        del arguments[TOOL_NAME]
    outlines = (
        {
            "type": "function",
            "function": {"name": name, "description": "", "parameters": _outline(arguments[name])},
        }
        for name in sorted(arguments)
    )
    return tuple(known), tuple(outlines)


def tool_name(schema: Schema) -> str:
    return str(schema.get("function", schema).get("name"))


def _outline(values: Sequence[Any], depth: int = DEEPEST_SCHEMA) -> Schema:
    """The type of the first value that is set. Servers refuse an array without `items`."""
    kind = next((type(value) for value in values if value is not None), str)
    schema: Schema = {"type": JSON_TYPES.get(kind, "string")}
    alike: list[Any] = [value for value in values if depth and type(value) is kind]
    if kind is int and float in map(type, values):
        schema["type"] = "number"
    elif kind is list:
        schema["items"] = _outline([item for value in alike for item in value], max(depth - 1, 0))
    elif kind is dict:
        fields = defaultdict(list)
        for name, field in (pair for value in alike for pair in value.items()):
            fields[name].append(field)
        schema["properties"] = {name: _outline(seen, depth - 1) for name, seen in fields.items()}
    return schema


def _as_user(message: Message) -> Message:
    return Message("user", as_text(message).content)
