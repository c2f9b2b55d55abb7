"""Counting tokens: a quick estimate, or an operator's tokenizer file."""

import os
import string
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache
from math import ceil
from pathlib import Path
from zlib import adler32

from memory.errors import Refused
from memory.transcript import Message, Turn

Count = Callable[[str], int]

MESSAGE_OVERHEAD = 5
"""What a chat template spends on a message's role and its delimiters."""
GAP = " […] "


def _classes() -> bytes:
    """A class for each byte of UTF-8. Beyond ASCII, U starts a character and u continues it."""
    table = bytearray(b"." * 128 + b"u" * 64 + b"U" * 64)
    groups = {"a": string.ascii_lowercase, "A": string.ascii_uppercase, "0": string.digits}
    for name, members in {**groups, " ": " \t", "\n": "\n\r"}.items():
        for member in members:
            table[ord(member)] = ord(name)
    return bytes(table)


_CLASSES = _classes()
# Tokens per occurrence of each pattern of byte classes, by least squares against SmolLM2's
# tokenizer. `python -m benchmarks.tokens` checks them.
WEIGHTS = {
    b"a": 0.04, b"A": 0.29, b"0": 1.11, b".": 0.22, b"\n": 1.1, b"u": 0.9,
    b" a": 0.86, b" A": 0.84, b" 0": 1.14, b". ": 0.67,
    b".a": 1.79, b".A": 2.25, b"aA": 1.05, b"\na": 1.88,
}  # fmt: skip
LONGEST_TOKEN = 6
"""In characters, on average. Without it a long run of letters or spaces would cost nothing."""

# Counting each pattern in turn took a fifth of an import. So each byte is given its class in
# three bits and the class before it in three more, and one table prices all 64 pairs.
_NAMES = b"UuaA0. \n"
_NUMBERS = _CLASSES.translate(bytes.maketrans(_NAMES, bytes(range(8))))
_HUNDREDTHS = bytes(
    round(100 * (WEIGHTS.get(bytes([this]), 0) + WEIGHTS.get(bytes([before, this]), 0)))
    for before in _NAMES
    for this in _NAMES
).ljust(256)


def estimate_tokens(text: str) -> int:
    """Estimate from the kinds of character and how they alternate, which is what tokenizers see."""
    classes = text.encode(errors="replace").translate(_NUMBERS)
    bits = int.from_bytes(classes)
    pairs = (bits | bits >> 5).to_bytes(len(classes))
    return ceil(max(_byte_sum(pairs.translate(_HUNDREDTHS)) / 100, len(text) / LONGEST_TOKEN))


def _byte_sum(data: bytes) -> int:
    """Faster than `sum`. Adler-32's low half is the sum, and 256 bytes cannot overflow it."""
    total = 0
    for start in range(0, len(data), 256):
        total += adler32(data[start : start + 256], 0) & 0xFFFF
    return total


def message_tokens(message: Message, count: Count = estimate_tokens) -> int:
    return count(message.text) + MESSAGE_OVERHEAD * (1 + len(message.tool_calls))


def turn_tokens(turn: Turn, count: Count = estimate_tokens) -> int:
    return sum(message_tokens(message, count) for message in turn.messages)


def clip(text: str, tokens: int, count: Count = estimate_tokens) -> str:
    """Cut the middle out of a text until it fits. Logs say most at their start and their end."""
    size, length = count(text), len(text)
    clipped = text
    while size > max(tokens, 0):
        length = min(length - 1, int(length * tokens / size * 0.98))
        if length <= 0:
            return ""
        end = length // 3
        clipped = text[: length - end] + GAP + text[len(text) - end :]
        size = count(clipped)
    return clipped


def first_lines(text: str, tokens: int, count: Count = estimate_tokens) -> str:
    """As many whole lines as fit, from the start. A first line that does not fit is clipped."""
    if count(text) <= tokens:
        return text
    lines = text.split("\n")
    fitting = bisect_right(
        range(1, len(lines)), tokens, key=lambda stop: count("\n".join(lines[:stop]))
    )
    return "\n".join(lines[:fitting]) if fitting else clip(lines[0], tokens, count)


def fair_shares(sizes: Sequence[int], total: int) -> list[int]:
    """Divide `total`: small sizes get all that they need, and large ones share the rest."""
    shares = list(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], total // (len(sizes) - done))
        total -= shares[index]
    return shares


def counter(tokenizer: str = "") -> Count:
    """The estimate, or the tokenizer `NAME.json` in the folder that CUEBOOK_TOKENIZERS names."""
    if not tokenizer:
        return estimate_tokens
    folder = os.environ.get("CUEBOOK_TOKENIZERS")
    files = {path.stem: path for path in Path(folder).glob("*.json")} if folder else {}
    if tokenizer not in files:
        raise Refused(
            f"There is no tokenizer called {tokenizer!r}. Save its tokenizer.json as "
            f"{tokenizer}.json in a folder, and set CUEBOOK_TOKENIZERS to that folder."
        )
    return file_counter(files[tokenizer])


@cache
def file_counter(path: Path) -> Count:
    """Count with a Hugging Face `tokenizer.json`."""
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing narrower.
        raise Refused(f"{path.name} is not a Hugging Face tokenizer file: {error}") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))
