"""Files that are read for the sake of another, such as grade reports and continuations.

One that cannot be read counts as empty here. Reading it in its own turn says what is wrong.
"""

import json
from typing import Any

from memory.errors import Refused
from memory.files import limits
from memory.files.sources import DAMAGE, Source


def load_text(source: Source, most_bytes: int = limits.RECORD_CHARACTERS) -> str:
    try:
        with source.open() as stream:
            content = stream.read(most_bytes)
    except (*DAMAGE, Refused):
        return ""
    return content.decode(json.detect_encoding(content), "replace")


def load_json(source: Source) -> Any:
    try:
        return json.loads(load_text(source), parse_constant=lambda _: None, strict=False)
    except (ValueError, RecursionError):
        return None
