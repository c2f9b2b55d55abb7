"""The form of a final answer, and how it is compared with the right ones."""

import re
import unicodedata
from collections.abc import Iterable

ANSWER_FORM = (
    "When you know the answer, call no tool and end your message with these two lines:\n"
    "Answer: <the answer alone>\n"
    "Confidence: <0 to 100>%"
)

_ANSWER = re.compile(r"\banswer[ *_]*[:：][\s*_]*(.+)", re.IGNORECASE)
_CONFIDENCE = re.compile(r"\bconfidence[ *_]*[:：][ *_]*(\d+(?:\.\d+)?) *(%?)", re.IGNORECASE)
# A number keeps its sign and its decimal point: -1.5 is not 1.5, nor 15.
_WORD = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)*|[^\W\d_]+[+#]*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_ARTICLES = {"a", "an", "the"}


def stated_answer(text: str) -> str:
    """What follows the last `Answer:`, or else the whole message."""
    text = _CONFIDENCE.sub("", text)
    stated = _ANSWER.findall(text)
    return (stated[-1] if stated else text).strip()


def stated_confidence(text: str) -> float | None:
    """From 0 to 1, if the message states one."""
    if not (stated := _CONFIDENCE.findall(text)):
        return None
    number, percent = stated[-1]
    is_fraction = not percent and float(number) <= 1
    confidence = float(number) if is_fraction else float(number) / 100
    return confidence if confidence <= 1 else None


def is_right(text: str, answers: Iterable[str]) -> bool:
    """Exact match, but for letter case, punctuation and articles."""
    given = _words(stated_answer(text))
    return bool(given) and any(given == _words(answer) for answer in answers)


def _words(text: str) -> list[str]:
    plain = _THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold())
    words = _WORD.findall(plain) or plain.split()
    return [word for word in words if word not in _ARTICLES] or words
