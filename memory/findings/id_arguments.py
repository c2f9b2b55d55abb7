"""Which of a call's arguments name something that an agent cannot work out for itself."""

import re
from collections.abc import Iterator

from memory.text.steps import Step
from memory.text.values import leaves

_IDENTIFIER = re.compile(r"(?=\D{0,60}\d)#?\w[\w-]{3,60}|[\w.+-]{1,60}@[\w.-]{3,60}", re.ASCII)
_CAPITALS = re.compile(r"[A-Z]{4,60}")
_WORKED_OUT = re.compile(r"\d{4}-\d\d(?:-\d\d\w*)?|\d{1,4}|[\d-]{0,9}\d-\d{1,4}|\d+[a-z]{1,4}")
_NAMING_KEY = re.compile(r"(?:^|_|[a-z](?=[A-Z]))(?i:ids?|number|email|code|sku|zip|reference)$")


def id_arguments(step: Step) -> Iterator[tuple[str, str]]:
    """Keys and values, such as `order_id` and `NP-58213`. Dates and amounts are not among them."""
    if step.command or isinstance(step.call.arguments, str):
        return
    for key, value in leaves(step.call.arguments):
        is_code = key.endswith("_id") and _CAPITALS.fullmatch(value)
        if is_code or (_NAMING_KEY.search(key) and _is_identifier(value)):
            yield key, value


def _is_identifier(text: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(text)) and not _WORKED_OUT.fullmatch(text)
