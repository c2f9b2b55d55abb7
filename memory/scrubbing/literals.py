"""Where a written value ends, and whether it is the thing itself or only stands for it."""

import re2

Span = tuple[int, int]

# A quote that a letter follows was escaped, and is part of the value.
VALUE = (
    rb"""(?:"((?:[^"\n]|"[A-Za-z0-9])+)"|'((?:[^'\n]|'[A-Za-z0-9])+)'|`([^`\n]+)`"""
    rb"""|((?:[^\s"'`]|["'][A-Za-z0-9])+))"""
)
BARE = 4
"""The group of `VALUE` that has no quotes."""

PLACEHOLDER = re2.compile(
    rb"\$[A-Z_][A-Z0-9_]*|\$[a-z]*_[a-z_]*|\$(?:pass(?:word|wd)?|pwd?|secret|key|token)|\$[\d.,]+"
    rb"|\$[{(].*|\{(?:[{%].*|[^}]*\}*)|\[[^\]]*\]*|<.*>|%(?:\(\w+\))?s|%\w+%|[\s),\]}].*"
    rb"|[[:punct:][:space:]\x{2022}\x{2026}]*|\d{1,3}"
    rb"|(?i:x+|your[_ -].*|none|null|nil|true|false|undefined|redacted|yes|no)"
)
CALL = re2.compile(
    rb"""(?:[a-z_][a-z0-9_]*|[A-Za-z_]{3,}|\w+\.[\w.]+)[(\[][\w.,=*(\[\]]*(?:(?:["']|\)\.).*)?"""
)
EXPRESSION = re2.compile(rb"[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+|\$[a-z]+|[(*&!\\].*[)\]]")
VARIABLE = re2.compile(
    rb"[A-Za-z]*_[A-Za-z_]*\d?|(?:new|old|raw|user|db)?(?i:pass(?:word|wd)?|pwd?|secret)\d?"
)
TYPE = re2.compile(rb"(?i)str|string|bytes|int|bool|boolean|any|text|optional|required|secretstr")
PATH = re2.compile(rb"(?:~|\.{1,2})/\S*|/[a-z_.-]*(?:/[\w.-]*)*|/Users/.*|[A-Z]:\\.*|\w+://.*")
DIGIT_OR_SIGN = re2.compile(rb"[A-Za-z].*[\d!@#$%^&*]|[\d!@#$%^&*].*[A-Za-z]")


def span_of_value(text: bytes, match: re2._Match) -> Span:
    """The match's last group, less the punctuation that follows a value without quotes."""
    start, end = match.span(match.lastindex)
    if text[end : end + 1] not in (b'"', b"'", b"`", b"@", b"<"):
        end = start + len(text[start:end].rstrip(b",;)}]\\"))
    return start, end


def is_placeholder(value: bytes) -> bool:
    return bool(PLACEHOLDER.fullmatch(value))


def is_code(value: bytes) -> bool:
    return any(pattern.fullmatch(value) for pattern in (CALL, EXPRESSION, VARIABLE, TYPE, PATH))


def looks_like_password(value: bytes) -> bool:
    """For where the surroundings leave a doubt: one word, with a digit or a sign in it."""
    return bool(DIGIT_OR_SIGN.search(value)) and b" " not in value and not is_code(value)
