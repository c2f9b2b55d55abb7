"""A model's reasoning, wherever its provider puts it."""

from typing import Any

from memory.files.json_values import Json, as_list, first, joined, text

BLOCKS = ("thinking", "reasoning", "redacted_thinking", "reasoning_content", "redacted-reasoning")
FIELDS = (
    *("reasoning_content", "reasoning", "thinking", "reasoningContent", "reasoning_text"),
    *("reasoning_details", "thinking_blocks", "tool_plan"),
)
_INSIDE = (*FIELDS, "reasoningText", "text", "content", "summary")


def is_reasoning(block: Json) -> bool:
    return (
        block.get("type") in BLOCKS or block.get("thought") is True or "reasoningContent" in block
    )


def reasoning_in(block: Any) -> str:
    """What can be read of it. Much is encrypted, and then at most a summary is left."""
    if isinstance(block, dict):
        is_hidden = block.get("redacted") is True
        return reasoning_in(block.get("summary") if is_hidden else first(block, *_INSIDE))
    return joined(*map(reasoning_in, as_list(block))) if isinstance(block, list) else text(block)


def reasoning_beside(raw: Json) -> str:
    """Reasoning that is a field of the message, or of what LangChain or LiteLLM passes through."""
    for place in (raw, raw.get("additional_kwargs"), raw.get("provider_specific_fields")):
        if place and (found := first(place, *FIELDS)) and (reasoning := reasoning_in(found)):
            return reasoning
    return ""
