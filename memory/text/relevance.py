"""Words, and how well a text matches a query."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from math import log

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256)).lower()
STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before but by can could d did do does
    for from had has have he her here his how i if in into is it its just let like ll m may me more
    my need no not now of ok on one only or our out please re s she should so some t than thank
    thanks that the their them then there these they this those to up us ve want was we were what
    when where which while who why will with would yes you your""".split()  # noqa: SIM905
)


def words(text: str) -> list[str]:
    """The words that carry meaning, stemmed. Chinese and Japanese give pairs of characters."""
    return list(chain.from_iterable(map(_terms, _split(text))))


def vocabulary(text: str) -> set[str]:
    return set(chain.from_iterable(map(_terms, set(_split(text)))))


def topic_words(request: str) -> list[str]:
    """The distinct words that say what a request is about, and not how it is put."""
    return [word for word in dict.fromkeys(words(request)) if word not in _ASKING]


def _split(text: str) -> list[str]:
    if text.isascii():  # Much faster than the pattern.
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return _WORD.findall(text.lower())


@lru_cache(maxsize=32_768)
def _terms(word: str) -> tuple[str, ...]:
    if "\u3040" <= word[0] <= "\u9fff":
        return tuple(word[start : start + 2] for start in range(max(len(word) - 1, 1)))
    return () if word in STOP_WORDS else (stem(word),)


def stem(word: str) -> str:
    for ending in ("ations", "ation", "ing", "ies", "ied", "ed", "es", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word[: -len(ending)]
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] and word.isalpha() else word


_ASKING = vocabulary(
    "recall remember find found tell say said give gave given get got show know known earlier "
    "previous first detail information exact value mention provide use user customer agent "
    "help assist ahead proceed good sound check look make sure go prefer possible way else"
)


def bm25(query: str, texts: Sequence[str], k1: float = 1.5, b: float = 0.75) -> list[float]:
    wanted = set(words(query))
    documents = [words(text) for text in texts]
    counts = [Counter(word for word in document if word in wanted) for document in documents]
    holders = Counter(word for count in counts for word in count)
    mean_length = sum(map(len, documents)) / max(len(documents), 1) or 1
    rarity = {word: log(1 + (len(texts) - n + 0.5) / (n + 0.5)) for word, n in holders.items()}
    return [
        sum(
            rarity[word] * n * (k1 + 1) / (n + k1 * (1 - b + b * len(document) / mean_length))
            for word, n in count.items()
        )
        for document, count in zip(documents, counts, strict=True)
    ]


def best_matches(query: str, texts: Sequence[str]) -> list[int]:
    """The texts' positions, best first. Of equals, the later comes first."""
    scores = bm25(query, texts)
    return sorted(range(len(texts)), key=lambda index: (scores[index], index), reverse=True)
