"""Which of a call's arguments name something that an agent cannot work out for itself."""

import re
from collections.abc import Iterator

from memory.text.steps import Step
from memory.text.values import leaves

_IDENTIFIER = re.compile(r"(?=\D{0,60}\d)#?\w[\w-]{3,60}|[\w.+-]{1,60}@[\w.-]{3,60}", re.ASCII)
_BOOKING_CODE = re.compile(r"[A-Z]{6}")
_WORKED_OUT = re.compile(r"\d{4}-\d\d(?:-\d\d\w*)?|\d{1,4}|[\d-]{0,9}\d-\d{1,4}|\d+[a-z]{1,4}")
_NAMING_KEY = re.compile(r"(?:^|_|[a-z](?=[A-Z]))(?i:ids?|number|email|code|sku|zip|reference)$")


def id_arguments(step: Step) -> Iterator[tuple[str, str]]:
    """Keys and values, such as `order_id` and `NP-58213`. Dates and amounts are not among them."""
    if step.command or isinstance(step.call.arguments, str):
        return
    for key, value in leaves(step.call.arguments):
        is_code = key.endswith("_id") and _BOOKING_CODE.fullmatch(value)
        if is_code or (_NAMING_KEY.search(key) and is_id_argument(value)):
            yield key, value


def is_id_argument(text: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(text)) and not _WORKED_OUT.fullmatch(text)


_WORD = re.compile(r"#?\w[\w-]{3,60}", re.ASCII)


def mentioned(text: str) -> list[str]:
    """The identifiers in a piece of prose, spelled as `plain` spells them."""
    return [
        plain(word)
        for word in _WORD.findall(text)
        if (_BOOKING_CODE.fullmatch(word) if word.isalpha() else is_id_argument(word))
    ]


def plain(identifier: str) -> str:
    return identifier.lstrip("#").upper()
