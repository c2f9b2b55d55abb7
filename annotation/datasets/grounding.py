"""Whether a target could have been written from its prompt alone.

A reviewer has seen the whole run. A target that needs more than the prompt teaches invention.
This is a test of values and words, so a loose paraphrase can trip it and a wrong inference pass.
"""

import calendar
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from memory.text.prose import names
from memory.text.relevance import vocabulary
from memory.text.values import holds, identifiers, plain_text
from memory.transcript import Turn

MIN_SHARED_WORDS = 0.5
BORROWED_WORDS = 3
"""So many words that the prompt lacks and one other turn holds were taken from that turn."""

_WORD = re.compile(r"[^\W_]+")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{2,30}\b")
_NUMBER = re.compile(r"(?<![\w./-])\d++(?:\.\d++)?+(?![\w/-])")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MEMBER = re.compile(r"[a-z_]\w{2,60}\.[a-z_]\w{4,60}")
"""Such as `Field.serialize`, which code shows in two places."""
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_CITATION = re.compile(r"\b(?:turn|page)s? \d{1,9}(?:(?:-|, | and )\d{1,9}){0,9}")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_DATE_WORDS = {name.lower() for name in (*calendar.month_name, *calendar.day_name)}


class Gap(Struct, frozen=True):
    """What a target says and its prompt does not."""

    missing: tuple[str, ...]
    turn: int | None = None
    """The turn that holds most of it, if any does."""


def missing_identifiers(target: str, prompt: str) -> list[str]:
    """The ids, paths and addresses that the prompt lacks. Numbers and dates can be worked out."""
    absent = (value for value in identifiers(target) if value not in prompt)
    exact = [value for value in absent if _is_exact(value) and not _DATE.fullmatch(value)]
    return _lacking(exact, _comparable(prompt)) if exact else []


def gap_in(
    target: str, prompt: str, turns: Sequence[Turn] = (), evidence: Turn | None = None
) -> Gap | None:
    """`prompt` is without the instructions, which are the same every time and are no evidence."""
    shown = _comparable(prompt)
    if values := _lacking([*_values(target), *_opening_names(target, shown, turns)], shown):
        texts = [_comparable(turn.text) for turn in turns]
        counts = [len(values) - len(_lacking(values, text)) for text in texts]
        return Gap(tuple(values), _fullest(turns, counts, least=1))

    said = vocabulary(_comparable(target))
    new = said - vocabulary(shown)
    least = max(BORROWED_WORDS, len(said) / 4)
    source = None
    if evidence and new and len(new & _words_of(evidence)) >= len(said) / 4:
        source = evidence.number
    elif len(new) >= least or len(new) > len(said) / 2:
        counts = [len(new & _words_of(turn)) for turn in turns]
        source = _fullest(turns, counts, min(least, len(new)))
    if source is None and len(said - new) >= MIN_SHARED_WORDS * len(said):
        return None
    as_written = (word for word in _WORD.findall(target) if vocabulary(word) & new)
    return Gap(tuple(dict.fromkeys(as_written)), source)


def shows(text: str, excerpt: str) -> bool:
    """Whether every word of an excerpt is in the text."""
    return vocabulary(_comparable(excerpt)) <= vocabulary(_comparable(text))


def _words_of(turn: Turn) -> set[str]:
    return vocabulary("\n".join(map(plain_text, turn.messages)))


def _values(text: str) -> Iterator[str]:
    yield from filter(_is_exact, identifiers(text))
    yield from _NUMBER.findall(_comparable(text))
    for name in names(text):
        yield from (part for part in name.split() if part.lower() not in _DATE_WORDS)


def _opening_names(text: str, shown: str, turns: Sequence[Turn]) -> Iterator[str]:
    """A capital starts any sentence, so such a word is a name only if the run uses it as one."""
    for word in _lacking(_CAPITALISED.findall(text), shown):
        holding = (turn.text for turn in turns if word in turn.text)
        is_name = (f'"{word}"' in said or word in " ".join(names(said)).split() for said in holding)
        if word.lower() not in _DATE_WORDS and any(is_name):
            yield word


def _is_exact(value: str) -> bool:
    """Words such as `and/or`, `NOT` and `2-day` look like identifiers, and are only prose."""
    parts = re.split("[/-]", value)
    if all(part.isalpha() or part.isdigit() for part in parts):
        return len(parts) > 2 or (len(value) > 5 and value.isupper())
    return not re.fullmatch(r"[\d.]+(?:st|nd|rd|th|am|pm|s|x)?", value) or value.count(".") > 1


def _lacking(values: Sequence[str], shown: str) -> list[str]:
    return [value for value in dict.fromkeys(values) if not _is_in(value.lower(), shown)]


def _is_in(value: str, shown: str) -> bool:
    # A name may be part of an id, as in mia_li_3668, and a date part of a time.
    if value.isalpha() or _DATE.fullmatch(value):
        return value in shown
    if _MEMBER.fullmatch(value) and all(holds(shown, part) for part in value.split(".")):
        return True
    if _NUMBER.fullmatch(value):
        number = value.removesuffix(".00").removesuffix(".0")
        return any(holds(shown.replace("_", " "), form) for form in (number, f"0{number}"))
    return holds(shown, value)


def _fullest(turns: Sequence[Turn], counts: list[int], least: float) -> int | None:
    most = max(counts, default=0)
    return turns[counts.index(most)].number if most >= least else None


def _comparable(text: str) -> str:
    """In lower case, with JSON's escapes undone and without the numbers of turns and pages."""
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return _CITATION.sub(" ", _THOUSANDS.sub("", text.lower()))
