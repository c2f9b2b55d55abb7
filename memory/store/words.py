"""Splitting text into searchable words. Both databases index these words, so both agree.

The index is built from this function's output: changing it needs a migration that reindexes.
"""

import re
import unicodedata
from collections.abc import Iterator

MAX_WORD_LENGTH = 64
STRETCH_LENGTH = 2**16

# Scripts that are written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each
# character is a word, so a word of any length is found as a phrase.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
WORD_CHARACTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"[{_UNSPACED}]|{WORD_CHARACTER}{{1,{MAX_WORD_LENGTH}}}")
_NON_ASCII = re.compile(r"[^\x00-\x7f]{1,4096}")
_PIECE = re.compile(rf"(?P<alone>[{_UNSPACED}])|\W")
_ASCII_TO_WORDS = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256)).lower()
_LETTER_OR_SPACE = bytes(32 if c == 32 else 120 for c in range(256))
_TOO_LONG = b"x" * (MAX_WORD_LENGTH + 1)


def words_of(text: str) -> list[str]:
    return spaced_words(text).split()


def spaced_words(text: str) -> str:
    """The words, with one or more spaces between them."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).casefold()
        text = _NON_ASCII.sub(lambda found: _PIECE.sub(r" \g<alone> ", found[0]), text)
    # Many times as fast as the pattern, and nearly all text is ASCII.
    spaced = text.encode().translate(_ASCII_TO_WORDS)
    if _TOO_LONG in spaced.translate(_LETTER_OR_SPACE):
        return " ".join(" ".join(_WORD.findall(part)) for part in stretches(spaced.decode()))
    return spaced.decode()


def stretches(spaced: str) -> Iterator[str]:
    """Cut between words. As a list, all the words of a text take many times its memory."""
    start = 0
    while (end := spaced.find(" ", start + STRETCH_LENGTH)) >= 0:
        yield spaced[start:end]
        start = end
    yield spaced[start:]
