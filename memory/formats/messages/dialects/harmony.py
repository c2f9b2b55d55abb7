"""OpenAI's harmony, in which a reply is several messages, each on a channel or to a tool."""

from typing import Any

from memory.files.json_values import Json, as_list, at, first, joined, mapping, objects, text
from memory.formats.messages.content import content_text
from memory.formats.messages.dialects.marks import JOINS, OPEN

SETTINGS = {
    "model_identity": "",
    "knowledge_cutoff": "Knowledge cutoff: ",
    "conversation_start_date": "Current date: ",
    "reasoning_effort": "Reasoning: ",
    "instructions": "",
}
CHANNELS = ("analysis", "commentary", "final")
PROMPT_BLOCKS = ("system_content", "developer_content")


def translate(raw: Json) -> list[Json] | None:
    author = raw["author"] if at(raw, "author", "role") else raw
    role, recipient = author.get("role"), text(raw.get("recipient"))
    # Parquet drops empty fields, so a system message may be known only by its block.
    is_prompt = any(map(_is_prompt_block, objects(raw.get("content"))))
    is_addressed = recipient and (role == "tool" or raw.get("content_type"))
    if not role or not (
        is_prompt or is_addressed or author is not raw or raw.get("channel") in CHANNELS
    ):
        return None
    content = at(raw, "content", "parts") or raw.get("content")
    said = joined(*map(_block_text, as_list(content) or [content]))
    name = text(author.get("name")).removeprefix("functions.")
    if role != "assistant":
        return [{"role": role, "content": said, "name": name}]
    if recipient not in ("", "all", "user", "assistant"):
        call = {"name": recipient.removeprefix("functions."), "arguments": said}
        return [{"role": role, "tool_calls": [call], JOINS: True}]
    field = "reasoning" if raw.get("channel") == "analysis" else "content"
    return [{"role": role, "content": "", field: said, OPEN: raw.get("channel") in CHANNELS[:2]}]


def _is_prompt_block(block: Json) -> bool:
    return block.get("type") in PROMPT_BLOCKS or bool(block.get("model_identity"))


def _block_text(block: Any) -> str:
    if isinstance(first(block, "text"), str):
        return str(block["text"])
    settings = [f"{label}{block[key]}" for key, label in SETTINGS.items() if first(block, key)]
    if settings or at(block, "type") in (*PROMPT_BLOCKS, "text"):
        return "\n".join(settings)
    return content_text([block]) if isinstance(block, dict) else text(block)


def offered_tools(entries: list[Any]) -> list[Json]:
    """The tools, which the system and developer messages list by namespace."""
    return [
        tool | {"name": f"{space}.{text(tool.get('name'))}".removeprefix("functions.")}
        for entry in entries[:2]
        for block in objects(at(entry, "content"))
        for space, listed in mapping(block.get("tools")).items()
        for tool in objects(at(listed, "tools"))
    ]
