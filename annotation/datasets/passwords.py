"""Finds secrets that have no shape of their own, by the name or the command that they follow."""

from collections.abc import Iterator

import re2

from annotation.datasets.private_keys import Span

LONGEST_VALUE = 256
# A quote that a letter follows was escaped, and is part of the value.
_VALUE = (
    rb"""(?:"((?:[^"\n]|"[A-Za-z0-9])+)"|'((?:[^'\n]|'[A-Za-z0-9])+)'|`([^`\n]+)`"""
    rb"""|((?:[^\s"'`]|["'][A-Za-z0-9])+))"""
)
VALUE = re2.compile(_VALUE)
BARE = 4
"""The group of a value that has no quotes."""
REST_OF_TOKEN = re2.compile(rb"[\w+/=.-]*")

_NAME = rb"(?P<name>[\w-]*(?:pass|pw|secret|contrase|key|token|auth|credential)[\w\xf1-]*)"
NAMED = [
    re2.compile(b"(?i)" + pattern)
    for pattern in (
        _NAME + rb"""["'\]*]{0,2}(?:: ?\w+ | *)(?P<sign>:=|=>|[=!]==?|[=:])\*{0,2}[ \t]*""",
        rb"--" + _NAME + rb"""(?P<sign>["'],\s*| +)""",
        rb"(?:(?-i:ENV)|setenv|config set|configure set) " + _NAME + rb"(?P<sign> +)",
        rb"""(?:getenv|environ\.get|setdefault)\(["']""" + _NAME + rb"""(?P<sign>["'], ?)""",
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
    b"public pub host cache task idempotency partition primary foreign sort row object session "
    b"project issue page next continuation".split()
)
"""Words that make the key or the token after them an id, which memory has to keep."""
DESCRIPTIONS = set(
    b"id ids name file path dir url uri arn ref type field label length version at date time "
    b"policy hasher hashers algorithm".split()
)
"""Words that make `password_...` something about a password."""

_ARGUMENTS = rb"(?:[^\n|;&]|\\\n|\n +)*?\s"
COMMANDS = [
    re2.compile(pattern)
    for pattern in (
        rb"\b(?:mysql|mariadb|7z)[\w-]*" + _ARGUMENTS + rb"-p" + _VALUE,
        rb"\bsshpass +-p *" + _VALUE,
        rb"\b(?:(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore|export|import)?"
        rb"|twine upload|cypher-shell)\b" + _ARGUMENTS + rb"-p *" + _VALUE,
        rb"\b(?:sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub)\b" + _ARGUMENTS + rb"-P *" + _VALUE,
        rb"\bredis-cli\b" + _ARGUMENTS + rb"(?:-a|AUTH) +" + _VALUE,
        rb"\bldap[a-z]+" + _ARGUMENTS + rb"-w +" + _VALUE,
        rb"\bhtpasswd +-\w*b\w* +(?:-\w+ +)*\S+ +\S+ +" + _VALUE,
        rb"\bcurl\b(?:[^\n|]|\\\n|\n +)*?\s(?:-[a-zA-Z]*u|-U|--user|--proxy-user)[ =]*"
        rb"""(?:"[^\s":]*:([^"\n]+)"|'[^\s':]*:([^'\n]+)'|[^\s"':]*:""" + _VALUE + rb")",
        rb"-pass(?:in|out)? +pass:" + _VALUE,
        rb"\becho +" + _VALUE + rb" *\| *(?:sudo -S|[^\n|]{0,60}--password-stdin)",
        rb"""\becho +["']?[\w.-]+:([^\s"']+)["']? *\| *(?:sudo +)?chpasswd""",
        rb"(?i)\b(?:identified(?: with \w+)? by|(?:with|encrypted|login) password) +'([^'\n]+)'",
        rb"(?i)\b(?:alter|create) (?:user|role) +\S+ +password +'([^'\n]+)'",
        rb"\bmachine +\S+\s+login +\S+\s+password +" + _VALUE,
        rb"(?m)^[\s\d]*(?:requirepass|masterauth) +" + _VALUE,
        rb"(?i)<(?:password|passwd|passphrase|secret|api_?key)>([^<\s]+)</",
        rb"""(?i)\bauth ?=? ?\(["'][^"'\n]*["'], ?["']([^"'\n]+)["']\)""",
        rb"""://[^\s:/"'<>]*:(?:([^\s/"'<>]+)|([^\s\d/"'<>@][^\s"'<>@]*))@[\w\[$]""",
    )
]
IN_PROSE = re2.compile(rb"(?i)\bpass(?:word|phrase) (?:is|to|was):? +" + _VALUE)

PLACEHOLDER = re2.compile(
    rb"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$[\d.,]+|\$[{(].*|\{.*|<.*>|\[.*|%(?:\(\w+\))?s|%\w+%|[\s),\]}].*"
    rb"|\W*|\d{1,3}|(?i:x+|your[_ -].*|none|null|nil|true|false|undefined|redacted|yes|no)"
)
TYPE = re2.compile(rb"(?i)str|string|bytes|int|bool|boolean|any|text|optional|required|secretstr")
CODE = re2.compile(
    rb"[A-Za-z_][\w.]*(?:[(\[].*|\?\..*)|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|[A-Za-z]*_[A-Za-z_]*\d?"
    rb"|(?:new|old|raw|user|db|hashed)?_?(?i:pass(?:word|wd)?|pwd?|secret)\d?|[(*&!\\].*[)\]]"
)
PATH = re2.compile(rb"(?:~|\.{0,2})/[a-z0-9_./-]*|/(?:home|Users)/.*|[A-Z]:\\.*|\w+://.*")
NEXT_SETTING = re2.compile(rb"[&;,][A-Za-z_]{2,}[\w ]*=")
ENDS_A_SETTING = re2.compile(rb"""[ \t]*(?:$|[\r\n#;&"']|\w+=)""")
TOKEN = re2.compile(rb"[\w+/=.~-]{16,}")
RANDOM = re2.compile(rb"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]|(?:[a-z]{1,2}[A-Z]{1,2}){4}")
DIGIT_OR_SIGN = re2.compile(rb"[A-Za-z].*[\d!@#$%^&*]|[\d!@#$%^&*].*[A-Za-z]")


def passwords(text: bytes) -> Iterator[Span]:
    for pattern in NAMED:
        covered = 0
        for named in pattern.finditer(text):
            if named.end() >= covered and (span := _named_value(text, named)):
                covered = span[1]
                yield span
    for pattern in COMMANDS:
        for match in pattern.finditer(text):
            yield _trimmed(text, match)
    for match in IN_PROSE.finditer(text):
        start, end = _trimmed(text, match)
        value = text[start:end].rstrip(b".")
        if DIGIT_OR_SIGN.search(value) and not CODE.fullmatch(value):
            yield start, start + len(value)


def is_placeholder(value: bytes) -> bool:
    return bool(PLACEHOLDER.fullmatch(value)) and (value.isascii() or not value.strip())


def _trimmed(text: bytes, match: re2._Match) -> Span:
    """The value, less the punctuation that follows one without quotes."""
    start, end = match.span(match.lastindex)
    if text[end : end + 1] not in (b'"', b"'", b"`", b"@", b"<"):
        end = start + len(text[start:end].rstrip(b",;)}]\\"))
    return start, end


def _named_value(text: bytes, named: re2._Match) -> Span | None:
    name, sign = named.groups()
    kind = _kind_of(name)
    match = kind and VALUE.match(text, named.end(), named.end() + LONGEST_VALUE)
    if not match:
        return None
    start, end = _trimmed(text, match)
    is_bare = match.lastindex == BARE
    if is_bare and not name.isupper() and (setting := NEXT_SETTING.search(text, start, end)):
        end = setting.start()
    value = text[start:end]
    if kind == "token":
        found = TOKEN.fullmatch(value) and RANDOM.search(value) and not PATH.fullmatch(value)
    elif kind == "perhaps":
        found = DIGIT_OR_SIGN.search(value) and b" " not in value and not _is_code(value)
    elif is_bare:
        found = _is_bare_password(name, sign, text[named.start() : start], value, text, end)
    else:
        found = not (b" " in value and b"password" in value.lower()) and not PATH.fullmatch(value)
    if not found or is_placeholder(value):
        return None
    if match.end() == named.end() + LONGEST_VALUE:
        end = REST_OF_TOKEN.match(text, end).end()
    return start, end


def _is_code(value: bytes) -> bool:
    return bool(CODE.fullmatch(value) or PATH.fullmatch(value))


def _is_bare_password(
    name: bytes, sign: bytes, lead: bytes, value: bytes, text: bytes, end: int
) -> bool:
    if PATH.fullmatch(value) or value.startswith(b"-") or TYPE.fullmatch(value):
        return False
    is_option = lead.startswith(b"--")
    if is_option or (name.isupper() and lead.endswith(name + b"=")):
        # In a shell, whatever follows is the value. `--password PASSWORD` is from a manual.
        is_call = b"(" in value and value.partition(b"(")[0].replace(b".", b"_").islower()
        return not (is_call and CODE.fullmatch(value)) and not (
            value.isupper() and _kind_of(value) == "password"
        )
    if CODE.fullmatch(value) and not (name.isupper() and b":" in sign and b"(" not in value):
        return False
    ends = sign.strip() in (b"=", b":", b"") and ENDS_A_SETTING.match(text, end, end + 40)
    return bool(ends or DIGIT_OR_SIGN.search(value))


def _kind_of(name: bytes) -> str:
    """What the name says its value is: a `password`, a `token`, `perhaps` a secret, or nothing."""
    words = [word.lower() for word in WORD.findall(name[-100:].replace("ña".encode(), b""))]
    if not words or words[-1] in DESCRIPTIONS:
        return ""
    last, before = words[-1], words[-2] if len(words) > 1 else b""
    if last.endswith(PASSWORD_WORDS) or (last == b"key" and before in SECRET_KEYS):
        return "password"
    if last in SHORT_PASSWORD_WORDS:
        # Tests pass too: `PASS: test_1`, `FAIL_TO_PASS`, `first_pass`.
        if name == b"PASS" or before == b"to":
            return "perhaps" if name == b"PASS" else ""
        return (
            "password" if name.isupper() or last != b"pass" or before in (b"", b"db") else "perhaps"
        )
    if any(word.endswith(PASSWORD_WORDS) or word in SHORT_PASSWORD_WORDS for word in words):
        return "perhaps"
    if any(word.endswith(TOKEN_WORDS) for word in words[-2:]):
        return "" if words == [b"key"] or IDENTIFIERS.intersection(words) else "token"
    return ""
