"""Frameworks' own kinds of message, put into the shape that the providers' APIs share.

A dialect is a function from one entry of a list to the entries that it stands for, or to None if
the entry is not its own. It knows nothing of where the list lay, so it works in any wrapper.
"""

from typing import Any

from memory.files.json_values import Json, objects
from memory.formats.messages.dialects import (
    autogen,
    envelopes,
    harmony,
    langchain,
    pydantic_ai,
    smolagents,
    vercel,
)

DIALECTS = {
    "harmony": harmony.translate,
    "vercel-ai": vercel.translate,
    "smolagents": smolagents.translate,
    "pydantic-ai": pydantic_ai.translate,
    "autogen": autogen.translate,
}
THEIR_FIELDS = {"channel", "recipient", "author", "parts", "toolInvocations", "tool_responses"}
"""A user's, agent's or tool's message is in a dialect only if it has one of these."""


def translated(raw: Any) -> list[Any]:
    """The entry in the common shape. One that no dialect knows comes back as it is."""
    if _is_a_providers(raw):
        return [raw]
    return [entry for inner in envelopes.opened(raw) for entry in _translated(inner)]


def _is_a_providers(raw: Any) -> bool:
    """Asking each dialect in turn takes as long as reading the message."""
    return (
        isinstance(raw, dict)
        and raw.get("role") in ("user", "assistant", "tool")
        and THEIR_FIELDS.isdisjoint(raw)
    )


def dialect_of(entries: list[Any]) -> str:
    """Its name, as the opening entries tell it. Providers' own shapes have none here."""
    for raw in objects(entries[:5]):
        if langchain.unwrapped(raw) is not raw:
            return "langchain"
        for name, translate in () if _is_a_providers(raw) else DIALECTS.items():
            if translate(raw) is not None:
                return name
    return ""


def _translated(raw: Any) -> list[Json]:
    if isinstance(raw, dict):
        raw = langchain.unwrapped(raw)
        for translate in DIALECTS.values():
            if (entries := translate(raw)) is not None:
                return entries
    return [raw]
