"""JSON laid out in few lines: whatever fits on a line stays on it."""

import json
from typing import Any

WIDTH = 78
"""What the transcript holds in a window of 1,280 px."""
INDENT = "  "
MAX_DEPTH = 6


class _Number(str):
    """Kept as it was written, since a float would round it."""


class _Object(list[tuple[str, Any]]):
    """Kept as pairs, since a log may repeat a key."""


def fold_json(text: str) -> str:
    """Text that is not a JSON object or array comes back as it is."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        value = json.loads(text, parse_int=_Number, parse_float=_Number, object_pairs_hook=_Object)
        return _fold(value, 0).encode(errors="backslashreplace").decode()
    except (ValueError, RecursionError):
        return text


def _fold(value: Any, depth: int, has_key: bool = False) -> str:
    if not isinstance(value, list):
        return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, _Object):
        opening, closing = "{}"
        items = [
            f"{_fold(key, depth)}: {_fold(item, depth + 1, has_key=True)}" for key, item in value
        ]
    else:
        opening, closing = "[]"
        items = [_fold(item, depth + 1) for item in value]
    room = WIDTH - len(INDENT) * (depth + 1)
    if depth >= MAX_DEPTH or sum(len(item) + 2 for item in items) <= room:
        return opening + ", ".join(items) + closing
    lines = items[:1]
    for item in items[1:]:
        if len(lines[-1]) + len(item) + 2 <= room:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    margin = "\n" + INDENT * (depth + 1)
    # What opens an item of a list shares its line, since no key stands before it.
    return (f"{opening}{margin}" if has_key else f"{opening} ") + f",{margin}".join(lines) + closing
