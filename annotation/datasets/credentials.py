"""Finds credentials with detect-secrets' patterns.

Only the patterns are used. The library's own scan would send what it finds to each provider to be
verified, and its entropy test would take the ids and hashes that a memory model must learn to keep.
"""

import re
from collections.abc import Iterator
from functools import cache

CREDENTIAL = "[CREDENTIAL]"

# Keys that are common in agents' logs and unknown to detect-secrets 1.5.
FURTHER_PATTERNS = (
    r"\bsk-(?=[\w-]*\d)[\w-]{24,}",
    r"\b(?:hf|gsk|npm|xai|pplx|tvly|[sr]k_test)[_-](?=[\w-]*[A-Z])[A-Za-z0-9-]{24,}",
    r"\bgithub_pat_\w{40,}",
    r"\bAIza[\w-]{35}",
    r"(?i)\b(?:bearer|authorization\W{1,5}(?:basic|token)) +(?P<value>(?=\S*\d)[\w.+/=-]{16,})",
    r"(?i)(?:token|access_key|api-key)\W{0,2}[=:] ?['\"]?(?P<value>(?=\S*\d)[\w.+/-]{20,})",
    r"(?i)(?:api_?key|secret|password|passwd)\w{0,20}(?: ?= ?|: )"
    r"(?P<value>(?=[^\s'\",;&]*\d)[^\s'\"`,;&()\[\]{}<>$]{6,})(?![^\s'\"`,;&)])",
)
KEYWORDS = ("pass", "pwd", "secret", "contrase", "key", "bearer ", "authorization")
ASSIGNED = re.compile(r"(?:pass|pwd|secret|contrase|key)\w{0,40}\W{0,3}[=:]|bearer |authorization")
LONG_TOKEN = re.compile(r"[\w-]{20,}", re.ASCII)
PLAIN_NAME = re.compile(
    r"[a-z_-]++|[A-Z]++(?:_[A-Z]++)++|[A-Za-z][a-z_]{2,}+(?:[A-Z][a-z_]{2,}+)*+"
)
URL_WITH_USER = re.compile(r"://[^\s/@]{1,300}@")
REST_OF_TOKEN = re.compile(r"[\w+/=-]*(?:\.[\w-]{16,})*", re.ASCII)
PRIVATE_KEY_BODY = re.compile(r"[^\n]{0,40}\n?(?:[\w+/=:, .-]*\r?\n){0,200}[\w+/=]*", re.ASCII)
PRIVATE_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}")
ESCAPE = re.compile(r"\\+[nrt\"/]")
UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
MARGIN = 60
LONGEST_CREDENTIAL = 2000


def find_credentials(text: str) -> Iterator[tuple[str, str]]:
    """Each piece of text that has to go, with what takes its place."""
    if "\\" in text:
        text = ESCAPE.sub(lambda escape: UNESCAPED.get(escape[0][-1], escape[0][-1]), text)
    yield from _private_keys(text)
    for passage in _suspect_passages(text):
        for pattern, group in _patterns():
            for match in pattern.finditer(passage):
                yield from _credential_in(match, group)


def _suspect_passages(text: str) -> Iterator[str]:
    """The few places worth trying some sixty patterns on."""
    lowered = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    spans = [
        found.span() for found in LONG_TOKEN.finditer(text) if not PLAIN_NAME.fullmatch(found[0])
    ]
    spans += [found.span() for found in URL_WITH_USER.finditer(text)]
    if any(keyword in lowered for keyword in KEYWORDS):
        spans += [found.span() for found in ASSIGNED.finditer(lowered)]
    covered = 0
    for start, end in sorted(spans):
        if end + MARGIN <= covered or end - start > LONGEST_CREDENTIAL:
            continue
        covered = _token_end(text, end + 2 * MARGIN)
        yield text[max(0, start - MARGIN) : covered]


def _token_end(text: str, position: int) -> int:
    rest = REST_OF_TOKEN.match(text, position, position + LONGEST_CREDENTIAL)
    return rest.end() if rest else position


def _credential_in(match: re.Match[str], group: int | str) -> Iterator[tuple[str, str]]:
    from detect_secrets.filters import heuristic

    value = match[group]
    if not group:
        # Several patterns take in a delimiter, or stop before the token does.
        value = match.string[match.start() : _token_end(match.string, match.start() + 1)]
        value = max(value, match[0], key=len).strip(' \n\t"=:')
    if (
        not value
        or "\n" in value
        or heuristic.is_templated_secret(value)
        or heuristic.is_prefixed_with_dollar_sign(value)
        or not any(map(str.isalnum, value))
    ):
        return
    if not group or (len(value) >= 8 and not value.replace("_", "").isalpha()):
        yield value, CREDENTIAL
    else:
        # A password such as "test" is also a word, and goes only where it is a password.
        before = match.string[match.start() : match.start(group)]
        after = match.string[match.end(group) : match.end()]
        yield match[0], before + CREDENTIAL + after


def _private_keys(text: str) -> Iterator[tuple[str, str]]:
    """The library matches a key's heading. The lines under it are the secret."""
    from detect_secrets.plugins.private_key import PrivateKeyDetector

    for pattern in PrivateKeyDetector.denylist:
        for heading in pattern.finditer(text):
            if body := PRIVATE_KEY_BODY.match(text, heading.end()):
                lines = PRIVATE_KEY_LINE.findall(body[0].partition("-----END")[0])
                yield from ((line, CREDENTIAL) for line in lines)


@cache
def _patterns() -> list[tuple[re.Pattern[str], int | str]]:
    """Each pattern, with the group that holds the secret."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.keyword import QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP

    detectors: dict[str, type] = get_mapping_from_secret_type_to_class()
    patterns: list[tuple[re.Pattern[str], int | str]] = [
        # A first group at the very start is a prefix such as `ghp`, not the secret.
        (pattern, 1 if pattern.groups and not re.match(r"\(\w|gl", pattern.pattern) else 0)
        for name, detector in sorted(detectors.items())
        if name not in ("Private Key", "Public IP (ipv4)")
        for pattern in getattr(detector, "denylist", ())
    ]
    patterns += QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP.items()
    further = map(re.compile, FURTHER_PATTERNS)
    return patterns + [(pattern, "value" if pattern.groupindex else 0) for pattern in further]
