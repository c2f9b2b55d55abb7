"""Finds passwords by their place in a command, a statement, a URL or a sentence."""

from collections.abc import Iterator

import re2

from memory.scrubbing.literals import VALUE, Span, looks_like_password, span_of_value

ARGUMENTS = rb"""(?:[^\n|;&]|;["']|\\\n|\n +)*?\s"""
LOGINS = [
    re2.compile(pattern)
    for pattern in (
        rb"\b(?:mysql|mariadb|7z)[\w-]*" + ARGUMENTS + rb"-p" + VALUE,
        rb"\bsshpass +-p *" + VALUE,
        rb"\b(?:(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore|export|import)?"
        rb"|twine upload|cypher-shell)\b" + ARGUMENTS + rb"-p *" + VALUE,
        rb"\b(?:sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub)\b" + ARGUMENTS + rb"-P *" + VALUE,
        rb"\bredis-cli\b" + ARGUMENTS + rb"(?:-a|AUTH) +" + VALUE,
        rb"\bldap[a-z]+" + ARGUMENTS + rb"-w +" + VALUE,
        rb"\bhtpasswd +-\w*b\w* +(?:-\w+ +)*\S+ +\S+ +" + VALUE,
        rb"\bcurl\b(?:[^\n|]|\\\n|\n +)*?\s(?:-[a-zA-Z]*u|-U|--user|--proxy-user)[ =]*"
        rb"""(?:"[^\s":]*:([^"\n]+)"|'[^\s':]*:([^'\n]+)'|[^\s"':]*:""" + VALUE + rb")",
        rb"-pass(?:in|out)? +pass:" + VALUE,
        rb"\becho +" + VALUE + rb" *\| *(?:sudo -S|[^\n|]{0,60}--password-stdin)",
        rb"""\becho +["']?[\w.-]+:([^\s"']+)["']? *\| *(?:sudo +)?chpasswd""",
        rb"(?i)\b(?:identified(?: with \w+)? by|(?:with|encrypted|login) password) +'([^'\n]+)'",
        rb"(?i)\b(?:alter|create) (?:user|role) +\S+ +password +'([^'\n]+)'",
        rb"\bmachine +\S+\s+login +\S+\s+password +" + VALUE,
        rb"(?m)^[\s\d]*(?:requirepass|masterauth) +" + VALUE,
        rb"(?i)<(?:password|passwd|passphrase|secret|api_?key)>([^<\s]+)</",
        rb"""(?i)\bauth ?=? ?\(["'][^"'\n]*["'], ?["']([^"'\n]+)["']\)""",
        rb"""://[^\s:/"'<>]*:(?:([^\s/"'<>]+)|([^\s\d/"'<>@][^\s"'<>@]*))@[\w\[$]""",
        rb"https?://([A-Za-z0-9]{32,})(?::|:x-oauth-basic)?@",
        rb"[?&](?:key|sig|X-Amz-Signature)=([\w%+/=-]{20,})",
        rb"""(?i)\bset_?password\(["']([^"'\n]+)["']\)""",
        rb"(?i)\bcookie: (?:[\w.-]+=[^\s;]*; ?)*?[\w.-]*(?:sess|sid)[\w.-]*=([\w%+/=.:-]{16,})",
    )
]
IN_PROSE = re2.compile(
    rb"(?i)\bpass(?:word|phrase)(?:(?: (?:for|of)(?: \S+){1,3}?)? (?:is|to|was):?)?[ \t]+" + VALUE
)


def passwords_in_logins(text: bytes) -> Iterator[Span]:
    for pattern in LOGINS:
        yield from (span_of_value(text, match) for match in pattern.finditer(text))
    for match in IN_PROSE.finditer(text):
        start, end = span_of_value(text, match)
        value = text[start:end].rstrip(b".?:")
        if len(value) >= 6 and looks_like_password(value) and not value.rstrip(b"!*").isalpha():
            yield start, start + len(value)
