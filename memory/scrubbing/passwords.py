"""Finds secrets that have no shape of their own, by the name that they are given."""

from collections.abc import Iterator
from typing import Literal

import re2

from memory.scrubbing import literals
from memory.scrubbing.literals import CALL, EXPRESSION, PATH, TYPE, Span

VALUE = re2.compile(literals.VALUE)
LONGEST_VALUE = 256
REST_OF_TOKEN = re2.compile(rb"[\w+/=.-]*")

_NAME = rb"(?P<name>[\w-]*(?:pass|pw|secret|contrase|key|token|auth|credential)[\w\xf1-]*)"
NAMED = [
    re2.compile(b"(?i)" + pattern)
    for pattern in (
        _NAME + rb"""["'\]*]{0,2}(?:: ?\w+ | *)(?P<sign>:=|=>|[=!]==?|[=:])\*{0,2}[ \t]*""",
        rb"--" + _NAME + rb"""(?P<sign>["'],\s*| +)""",
        rb"(?:(?-i:ENV)|setenv|config set|configure set) " + _NAME + rb"(?P<sign> +)",
        rb"""(?:getenv|environ\.get|setdefault|define)\(["']""" + _NAME + rb"""(?P<sign>["'], ?)""",
        rb"""name["']?: ["']?"""
        + _NAME
        + rb"""["']?,?\s+(?:\d+\S?\s+)?["']?value(?P<sign>["']?: )""",
    )
]
WORD = re2.compile(rb"[A-Z]+[a-z]*|[a-z]+")
PASSWORD_WORDS = (b"password", b"passwd", b"passphrase", b"secret", b"apikey", b"contrase")
SHORT_PASSWORD_WORDS = {b"pass", b"pwd", b"pw", b"dbpass", b"sshpass", b"requirepass"}
SECRET_KEYS = set(
    b"api auth secret private priv access account service client db database master signing "
    b"encryption".split()
)
TOKEN_WORDS = (b"key", b"token", b"auth", b"credential", b"credentials")
IDENTIFIERS = set(
    b"public pub host cache task idempotency partition primary foreign sort row object "
    b"project issue page next continuation".split()
)
"""Words that make the key or the token after them an id, which memory has to keep."""
DESCRIPTIONS = set(
    b"id ids name file path dir url uri arn ref type field label length version at date time "
    b"policy hasher hashers algorithm".split()
)
"""Words that make `password_...` something about a password."""

OTHER_PASSES = set(
    b"to first second final single multi forward backward all test tests should did is num "
    b"boarding".split()
)
"""As in `FAIL_TO_PASS` and `first_pass`."""

NEXT_SETTING = re2.compile(rb"[&;,][A-Za-z_]{2,}[\w ]*=")
ENDS_A_SETTING = re2.compile(rb"""[ \t]*(?:$|[\r\n#;&"']|\w+=)""")
TOKEN = re2.compile(rb"[\w+/=.~-]{16,}")
RANDOM = re2.compile(rb"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]|(?:[a-z]{1,2}[A-Z]{1,2}){4}")


def named_secrets(text: bytes) -> Iterator[Span]:
    for pattern in NAMED:
        covered = 0
        for named in pattern.finditer(text):
            if named.end() >= covered and (span := _secret_after(named, text)):
                covered = span[1]
                yield span


def _secret_after(named: re2._Match, text: bytes) -> Span | None:
    name, sign = named.groups()
    kind = _kind_of(name, sign)
    match = kind and VALUE.match(text, named.end(), named.end() + LONGEST_VALUE)
    if not match:
        return None
    start, end = literals.span_of_value(text, match)
    is_bare = match.lastindex == literals.BARE
    # On a line of its own, `password=a&b=c` is one password. In a query, it is two settings.
    has_line = not text[max(0, named.start() - 1) : named.start()].strip(b"\n\t .")
    setting = is_bare and not name.isupper() and NEXT_SETTING.search(text, start, end)
    if setting and not (has_line and setting[0].startswith(b"&")):
        end = setting.start()
    value = text[start:end]
    if kind == "token":
        found = TOKEN.fullmatch(value) and RANDOM.search(value)
    elif kind == "unsure":
        found = literals.looks_like_password(value)
    elif is_bare:
        found = _is_password(value, named, bool(ENDS_A_SETTING.match(text, end, end + 40)))
    else:
        # Not a field's label, such as "Enter your password".
        found = not (b" " in value and b"password" in value.lower()) or value[-1:].isdigit()
    if not found or literals.is_placeholder(value) or PATH.fullmatch(value):
        return None
    if match.end() == named.end() + LONGEST_VALUE:
        end = REST_OF_TOKEN.match(text, end).end()
    return start, end


def _is_password(value: bytes, named: re2._Match, ends_a_setting: bool) -> bool:
    """A value without quotes is a password in a shell or in settings, and code in a program."""
    name, sign = named[1], named[2].strip()
    if CALL.fullmatch(value) or TYPE.fullmatch(value):
        return False
    if named[0].startswith(b"--"):
        # `--password PASSWORD` is from a manual.
        return not value.startswith(b"-") and value != name.strip(b"-").replace(b"-", b"_").upper()
    if name.isupper() and named[0] == name + b"=":
        return True
    if sign == b":" and ends_a_setting:
        return name.isupper() or not EXPRESSION.fullmatch(value)
    if literals.is_code(value):
        return False
    return (ends_a_setting and sign in (b"=", b"")) or literals.looks_like_password(value)


def _kind_of(name: bytes, sign: bytes) -> Literal["password", "token", "unsure", ""]:
    """What the name says of its value. A token has to look random, and a password need not."""
    words = [word.lower() for word in WORD.findall(name[-100:].replace("ña".encode(), b""))]
    if not words or words[-1] in DESCRIPTIONS or name + sign == b"PASS:":
        return ""
    last, before = words[-1], words[-2] if len(words) > 1 else b""
    if last.endswith(PASSWORD_WORDS) or (last == b"key" and before in SECRET_KEYS):
        return "password"
    if last in SHORT_PASSWORD_WORDS:
        if before in OTHER_PASSES and not (name.isupper() and sign == b"="):
            return ""
        return "password"
    if any(word.endswith(PASSWORD_WORDS) or word in SHORT_PASSWORD_WORDS for word in words):
        return "unsure"
    if any(word.endswith(TOKEN_WORDS) for word in words[-2:]):
        return "" if words == [b"key"] or IDENTIFIERS.intersection(words) else "token"
    return ""
