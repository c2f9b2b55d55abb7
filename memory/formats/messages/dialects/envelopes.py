"""A message inside something else: a row, a choice, an event, a whole response or a pair."""

from typing import Any

from memory.files.json_values import Json, as_list, at, first, present, text
from memory.formats.messages.dialects import langchain
from memory.formats.messages.message import ROLES, is_message, role_name

INSIDE = (
    ("redact_message",),
    ("message",),
    ("content",),
    ("choices", 0, "message"),
    ("candidates", 0, "content"),
    ("output", "message"),
)


def opened(raw: Any) -> list[Any]:
    if is_pair(raw):
        return [{"role": raw[0], "content": raw[1]}]
    if not isinstance(raw, dict):
        return [raw]
    if "author" in raw and "role" not in raw and _is_adk_event(raw):
        return _adk_event(raw)
    if role_name(raw):
        return [raw]
    if raw.get("object") == "response" and as_list(raw.get("output")):
        return list(raw["output"])
    for path in INSIDE:
        inner = at(raw, *path)
        if isinstance(inner, dict) and is_message(inner := langchain.unwrapped(inner)):
            return [_outside(raw) | inner]
    return [raw]


def is_pair(raw: Any) -> bool:
    """LangChain's short form, `("user", "Hello")`."""
    return isinstance(raw, list) and len(raw) == 2 and isinstance(raw[0], str) and raw[0] in ROLES


def _outside(raw: Json) -> Json:
    return present(
        timestamp=first(raw, "timestamp", "created_at", "created"),
        usage=first(raw, "usage", "usage_metadata", "usageMetadata"),
    )


def _is_adk_event(raw: Json) -> bool:
    is_named = isinstance(raw["author"], str)
    return is_named and bool(
        first(raw, "invocation_id", "invocationId") or at(raw, "content", "parts")
    )


def _adk_event(event: Json) -> list[Json]:
    """Events without content change the state. A partial one is repeated whole by the next."""
    parts, author = at(event, "content", "parts"), text(event["author"])
    if error := first(event, "error_message", "errorMessage"):
        parts = [*as_list(parts), {"text": error}]
    if not parts or event.get("partial"):
        return []
    role = at(event, "content", "role") or ("user" if author == "user" else "model")
    return [_outside(event) | present(role=role, parts=parts, name=author * (role == "model"))]
