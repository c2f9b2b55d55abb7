"""Making any text safe to store and to send."""

import re
from collections.abc import Mapping
from typing import Any

NUL_SUBSTITUTE = "\N{SYMBOL FOR NULL}"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Put visible marks in place of NUL, which PostgreSQL refuses, and of lone surrogates."""
    return _UNSTORABLE.sub(lambda bad: NUL_SUBSTITUTE if bad[0] == "\0" else "\ufffd", text)


def storable_value(value: Any) -> Any:
    """The same for every key and string in a JSON value."""
    if isinstance(value, Mapping):
        return {storable(key): storable_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable_value(item) for item in value]
    return storable(value) if isinstance(value, str) else value
