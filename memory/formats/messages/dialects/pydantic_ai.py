"""Pydantic AI's requests and responses, whose parts say who spoke."""

from memory.files.json_values import Json, first, objects, present, text
from memory.formats.messages.dialects.marks import STANDING

BLOCKS = {
    "tool-call": "tool_call",
    "builtin-tool-call": "tool_call",
    "builtin-tool-return": "tool_result",
}


def translate(raw: Json) -> list[Json] | None:
    parts = objects(raw.get("parts"))
    kind = text(raw.get("kind")).strip().lower()
    if kind not in ("request", "response") or "parts" not in raw or "role" in raw:
        return None
    if kind == "response":
        known = present(timestamp=raw.get("timestamp"), usage=raw.get("usage"))
        return [{"role": "assistant", "content": list(map(_block, parts)), **known}]
    standing = {"role": "system", "content": raw.get("instructions"), STANDING: True}
    entries = list(map(_request_part, parts))
    # Results stay next to their calls.
    results = [entry for entry in entries if entry["role"] == "tool"]
    others = [entry for entry in entries if entry["role"] != "tool"]
    return results + ([standing] if standing["content"] else []) + others


def _block(part: Json) -> Json:
    kind = text(part.get("part_kind"))
    block = {key: value for key, value in part.items() if key != "id"}
    return block | {"type": BLOCKS.get(kind, kind), "name": part.get("tool_name")}


def _request_part(part: Json) -> Json:
    kind = text(part.get("part_kind"))
    entry = {"content": part.get("content"), "timestamp": part.get("timestamp")}
    if name := first(part, "tool_name"):
        failed = kind == "retry-prompt" or part.get("outcome") not in (None, "success")
        named = {"name": name, "tool_call_id": part.get("tool_call_id")}
        return entry | named | {"role": "tool", "is_error": failed or None}
    if kind == "retry-prompt":
        return {"role": "user", "content": text(entry["content"]), "from_harness": True}
    return entry | {"role": kind.removesuffix("-prompt")}
