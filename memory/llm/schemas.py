"""Asking for a reply as a JSON object of some shape, and reading it."""

from functools import cache
from typing import Any, TypeVar

import msgspec

from memory.llm.faults import ModelError

Shape = TypeVar("Shape")
KEPT = ("type", "enum", "properties", "items", "anyOf")
"""What every server's constrained decoding knows. Bounds are checked when the reply is read."""


@cache
def response_format(shape: type) -> dict[str, Any]:
    schema = msgspec.json.schema(shape)
    strict = _strict(schema, schema.get("$defs", {}))
    named = {"name": "answer", "strict": True, "schema": strict}
    return {"type": "json_schema", "json_schema": named}


def _strict(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's strict form: every field is required, and no other is allowed."""
    if reference := schema.get("$ref"):
        schema = definitions[reference.rpartition("/")[2]]
    kept = {name: schema[name] for name in KEPT if name in schema}
    if "enum" in kept and all(isinstance(choice, str) for choice in kept["enum"]):
        kept["type"] = "string"
    if "items" in kept:
        kept["items"] = _strict(kept["items"], definitions)
    if "anyOf" in kept:
        kept["anyOf"] = [_strict(option, definitions) for option in kept["anyOf"]]
    if "properties" in kept:
        fields = {name: _strict(field, definitions) for name, field in kept["properties"].items()}
        kept |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return kept


def read_json(reply: str, shape: type[Shape], complaint: str) -> Shape:
    """The one object in a reply, whatever chatter or fence stands around it."""
    written = reply[reply.find("{") : reply.rfind("}") + 1]
    if not written:
        raise ModelError("malformed", f"{complaint}: it holds no JSON object.")
    try:
        return msgspec.json.decode(written, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelError("malformed", f"{complaint}: {error}.") from error
