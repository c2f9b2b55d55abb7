"""LangChain's messages, as `messages_to_dict`, `dumpd`, `model_dump` and LangChain.js give them."""

from memory.files.json_values import Json, at, text

ROLES = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "tool": "tool",
    "function": "function",
}


def unwrapped(raw: Json) -> Json:
    """The message's own fields, with a role."""
    if "lc" in raw and isinstance(raw.get("kwargs"), dict):
        kind, fields = at(raw, "id", -1), raw["kwargs"]
    elif isinstance(raw.get("data"), dict) and "content" in raw["data"]:
        kind, fields = raw.get("type"), raw["data"]
    elif "content" in raw and "source" not in raw:
        kind, fields = raw.get("type"), raw
    else:
        return raw
    role = ROLES.get(text(kind).lower().removesuffix("chunk").removesuffix("message"))
    if fields.get("role"):
        return fields
    return fields | {"role": role} if role else raw
