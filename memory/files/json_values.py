"""Reading loosely typed JSON. Logs put null, a string or a list where others have an object."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from memory.transcript import Usage

Json = dict[str, Any]

LARGEST_COUNT = 2**53
_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)[./-] ?(\d\d?)[./-] ?\d\d")
PROMPT_COUNTS = (
    *("prompt_tokens", "promptTokens", "inputTokens", "promptTokenCount", "prompt_token_count"),
    "request_tokens",
)
COMPLETION_COUNTS = (
    *("completion_tokens", "completionTokens", "output_tokens", "output", "outputTokens"),
    *("candidatesTokenCount", "candidates_token_count", "response_tokens"),
)
PARTS_OF_PROMPT = (
    *("input_tokens", "input", "cache_creation_input_tokens", "cache_read_input_tokens"),
    *("input_tokens_cache_write", "input_tokens_cache_read", "cacheRead", "cacheWrite"),
)
"""Anthropic, Inspect and Pi count cached input separately."""


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def at(value: Any, *path: str | int) -> Any:
    """What lies at the end of the path, or None if any step of it is missing."""
    for step in path:
        if isinstance(step, str):
            if not isinstance(value, dict):
                return None
            value = value.get(step)
        elif isinstance(value, list) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def first(record: Any, *keys: str) -> Any:
    """The first of these fields that holds something. Zero and false are something."""
    if isinstance(record, dict):
        for key in keys:
            if key in record and (record[key] or record[key] == 0):
                return record[key]
    return None


def present(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def identifier(value: Any) -> str:
    """A file that has been through pandas may say 12.0 for 12."""
    return text(int(value) if isinstance(value, float) and value.is_integer() else value)


def joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _finite(token: str) -> float:
    if not math.isfinite(value := float(token)):
        raise ValueError(token)
    return value


_STRICT = json.JSONDecoder(parse_constant=_finite, parse_float=_finite, strict=False)


def unpacked(value: Any) -> Any:
    """The object or list inside a JSON string. Anything else comes back as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return _STRICT.decode(value)
        except (ValueError, RecursionError):
            pass
    return value


def from_python(written: str) -> Any:
    """The value that Python's `repr` wrote, as JSON would give it, or None."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _STRICT.decode(json.dumps(ast.literal_eval(written.strip())))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def count(value: Any) -> int | None:
    found = value if value is None or type(value) is int else number(value)
    return int(found) if found is not None and 0 <= found < LARGEST_COUNT else None


def moment(value: Any) -> datetime | None:
    """A time in UTC, from text or from seconds to nanoseconds since 1970. No zone means UTC."""
    if value is None:
        return None
    try:
        if not (isinstance(value, str) and ":" in value) and (seconds := number(value)):
            while seconds > 1e11:
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
        if not isinstance(value, str) or not 8 <= len(value) <= 64 or is_ambiguous_date(value):
            return None
        found = _parse_time(value)
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None


def is_ambiguous_date(value: str) -> bool:
    """`03.05.2024` is in May or in March."""
    if value[4:5] == "-" and value[:4].isdigit():
        return False
    found = _DAY_AND_MONTH.search(value[:64])
    return bool(found and int(found[1]) != int(found[2]) and max(map(int, found.groups())) <= 12)


def _parse_time(value: str) -> datetime:
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        from dateutil.parser import parse

        return parse(value, default=datetime(1970, 1, 1, tzinfo=UTC))


def usage_of(value: Any) -> Usage | None:
    """Token counts under any provider's names."""
    if not value or not isinstance(value, dict):
        return None
    prompt = count(first(value, *PROMPT_COUNTS))
    if prompt is None:
        prompt = sum(count(value[name]) or 0 for name in PARTS_OF_PROMPT if name in value)
    completion = count(first(value, *COMPLETION_COUNTS)) or 0
    return Usage(prompt, completion) if prompt or completion else None


def total_usage(parts: Iterable[Usage | None]) -> Usage | None:
    if not (used := [part for part in parts if part]):
        return None
    return Usage(sum(u.prompt_tokens for u in used), sum(u.completion_tokens for u in used))
