"""An answer's value is text in one spelling, so that equal answers compare equal."""

import math
from collections.abc import Callable

from annotation.models import Question
from memory.errors import Refused
from memory.text.prose import quoted

NO_NUMBER = "n/a"
"""The answer of a run that gives no number."""
RANGE = ".."
_SPELLINGS = {"true": "yes", "false": "no"}


def read_value(question: Question, given: str | float | bool | None) -> str:
    text = NO_NUMBER if given is None else str(given).strip()
    if question.kind == Question.Kind.NUMBER:
        return NO_NUMBER if text.casefold() == NO_NUMBER else f"{_number(text) + 0.0:.15g}"
    allowed = {value.casefold(): value for value in question.values}
    if value := allowed.get(text.casefold()) or allowed.get(_SPELLINGS.get(text.casefold(), "")):
        return value
    raise Refused(f"{quoted(text)} is not one of the answers: {', '.join(question.values)}.")


def matcher(question: Question, wanted: str) -> Callable[[str], bool]:
    """For a filter: one value, or for numbers `2..5`, `2..` or `..5`, with the ends included."""
    if question.kind != Question.Kind.NUMBER or RANGE not in wanted:
        return read_value(question, wanted).__eq__
    start, _, end = (part.strip() for part in wanted.partition(RANGE))
    least, most = _number(start) if start else -math.inf, _number(end) if end else math.inf
    return lambda value: value != NO_NUMBER and least <= float(value) <= most


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise Refused(f"{quoted(text)} is not a number. Write one like 3 or 0.25, or {NO_NUMBER}.")
