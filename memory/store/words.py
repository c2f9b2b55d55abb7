"""Splitting text into searchable words. Both databases index these words, so both agree.

The index is built from this function's output: changing it needs a migration that reindexes.
"""

import re
import unicodedata

MAX_WORD_LENGTH = 64

# Scripts that are written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each
# character is a word, so a word of any length is found as a phrase.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
WORD_CHARACTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"[{_UNSPACED}]|{WORD_CHARACTER}{{1,{MAX_WORD_LENGTH}}}")
_ASCII_TO_WORDS = bytes(c if chr(c).isalnum() else 32 for c in range(128)).lower().ljust(256)


def words_of(text: str) -> list[str]:
    if text.isascii():
        # Four times as fast as the pattern, and nearly all text goes this way.
        words = text.encode().translate(_ASCII_TO_WORDS).decode().split()
        if max(map(len, words), default=0) <= MAX_WORD_LENGTH:
            return words
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
