"""Where a call's arguments differ from the expected ones."""

from collections.abc import Iterator
from typing import Any

import msgspec

from memory.files.json_values import text
from memory.grades.grade import Difference
from memory.text.prose import excerpt

Path = tuple[str | int, ...]


def differences(actual: Any, expected: Any, strict: bool, path: Path = ()) -> Iterator[Difference]:
    """Unless `strict`, a list's order and further fields in its items do not count.

    Tools mostly ignore both, and naming them would hide the difference that matters.
    """
    if actual == expected:
        return
    if isinstance(actual, dict) and isinstance(expected, dict):
        keys = {**actual, **expected} if strict or not path else expected
        for key in keys:
            yield from differences(actual.get(key), expected.get(key), strict, (*path, key))
    elif isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        if strict or sorted(map(_canonical, actual)) != sorted(map(_canonical, expected)):
            for position, pair in enumerate(zip(actual, expected, strict=True)):
                yield from differences(pair[0], pair[1], strict, (*path, position))
    else:
        yield Difference(path, actual, expected)


def shown(value: Any, most: int = 60) -> str:
    return "nothing" if value is None else excerpt(text(value), most) or '""'


def in_words(difference: Difference) -> str:
    actual, expected = difference.actual, difference.expected
    if isinstance(actual, list) and isinstance(expected, list):
        items = "item" if len(actual) == 1 else "items"
        return f"{difference.name} has {len(actual)} {items}, expected {len(expected)}"
    return f"{difference.name} {shown(actual)}, expected {shown(expected)}"


def _canonical(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")
