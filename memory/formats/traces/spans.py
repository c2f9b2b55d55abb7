"""OpenTelemetry spans in one plain shape, from OTLP's JSON or from an SDK's dump."""

import base64
import binascii
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from memory.files.json_values import (
    Json,
    as_list,
    at,
    count,
    first,
    mapping,
    moment,
    objects,
    text,
    unpacked,
)

EXPORT_KEYS = ("resourceSpans", "resource_spans", "batches")
REMOTE_PARENT = 0x300
HEX_ID = re.compile(r"(?:0x)?([0-9a-fA-F]{16}|[0-9a-fA-F]{32})")


class Span(Struct, frozen=True, omit_defaults=True):
    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    start: float = 0
    """Seconds since 1970."""
    end: float = 0
    attributes: Json = {}
    """With those of its resource."""
    events: list[tuple[str, Json]] = []
    error: str = ""
    dropped: int = 0
    """How many attributes and events the sender left out."""
    is_root: bool = False
    """It has no parent, or none in the process that sent it."""


def is_export(record: Json) -> bool:
    resources = objects(first(record, *EXPORT_KEYS))
    return any(
        not resource.keys().isdisjoint(("resource", "scopeSpans", "scope_spans"))
        for resource in resources
    )


def is_span(record: Json) -> bool:
    return "attributes" in record and bool(_ids(record, "trace") and _ids(record, "span"))


def spans_of(record: Json) -> Iterator[Span]:
    if is_span(record):
        yield _span(record, {})
    for resource in objects(first(record, *EXPORT_KEYS)):
        shared = _attributes(at(resource, "resource", "attributes"))
        for scope in objects(
            first(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
        ):
            yield from (_span(raw, shared) for raw in objects(scope.get("spans")))


def _span(raw: Json, shared: Json) -> Span:
    status = first(raw.get("status"), "code", "status_code") or raw.get("status_code")
    failed = status == 2 or text(status).upper().endswith("ERROR")
    dropped = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount")
    parent_id = _hex(
        first(raw, "parentSpanId", "parent_span_id", "parent_id") or at(raw, "parent", "span_id")
    )
    return Span(
        trace_id=_ids(raw, "trace"),
        span_id=_ids(raw, "span"),
        parent_id=parent_id,
        name=text(raw.get("name")),
        start=_seconds(first(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=_seconds(first(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        attributes=shared | _attributes(raw.get("attributes")),
        events=[
            (text(first(event, "name", "event_name")), _attributes(event.get("attributes")))
            for event in objects(first(raw, "events", "span_events"))
        ],
        error=(
            text(first(raw.get("status"), "message", "description") or raw.get("status_message"))
            or "Error"
        )
        if failed
        else "",
        is_root=not parent_id or (count(raw.get("flags")) or 0) & REMOTE_PARENT == REMOTE_PARENT,
        dropped=sum(count(raw.get(key)) or 0 for key in dropped),
    )


def _ids(raw: Json, kind: str) -> str:
    return _hex(first(raw, f"{kind}Id", f"{kind}_id") or at(raw, "context", f"{kind}_id"))


def _hex(value: Any) -> str:
    """OTLP asks for hex ids, and protobuf's own JSON gives base64."""
    given = f"{value:016x}" if type(value) is int else text(value)
    if found := HEX_ID.fullmatch(given):
        return found[1].lower()
    try:
        return base64.b64decode(given, validate=True).hex() if given.endswith("=") else given
    except (binascii.Error, ValueError):
        return given


def _seconds(value: Any) -> float:
    return found.timestamp() if (found := moment(value)) else 0


def _attributes(value: Any) -> Json:
    if not isinstance(value, dict):
        value = {text(pair.get("key")): _value(pair.get("value")) for pair in objects(value)}
    if "mlflow.spanType" not in value:
        return mapping(value)
    return {
        key: _from_json(one) if key.startswith("mlflow.") else one for key, one in value.items()
    }


def _from_json(value: Any) -> Any:
    """MLflow writes every attribute as JSON, even a string."""
    listed = unpacked(f"[{value}]") if isinstance(value, str) else None
    return listed[0] if isinstance(listed, list) and len(listed) == 1 else value


def _value(wrapped: Any) -> Any:
    kind, value = next(iter(mapping(wrapped).items()), ("", None))
    if kind.startswith("array"):
        return [_value(item) for item in as_list(at(value, "values"))]
    if kind.startswith("kvlist"):
        return _attributes(at(value, "values"))
    if kind.startswith("int") and re.fullmatch(r"-?[0-9]{1,20}", text(value)):
        return int(text(value))
    return value


def nested(attributes: Json, prefix: str) -> list[Any]:
    """The list that was flattened into `prefix.0.a.b`, `prefix.1.a.b` and so on."""
    tree: Json = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            *path, leaf = key[len(prefix) + 1 :].split(".", 20)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[leaf] = value
    return as_list(_with_lists({key: value for key, value in tree.items() if key.isdecimal()}))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}
