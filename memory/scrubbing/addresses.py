"""Gives each real e-mail address a stand-in, which is the same wherever that address appears."""

from hashlib import blake2b

import re2

# The first group takes a preceding escape, such as `\n`, or the `://` before a URL's user name.
ADDRESS = re2.compile(
    r"(\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|://(?:[^\s/@]*:)?)?"
    r"((?:[\p{Latin}\d._+-]|\\u0(?:0[c-f]|1[0-7])[0-9a-f]|\b'\b)*)(@|%40)"
    r"((?:[\p{Latin}\d-]+\.)+[A-Za-z]{2,})(\(|_|\d)?"
)
RESERVED = (".example.com", ".example.net", ".example.org", ".example", ".test", ".invalid")
"""By RFC 2606. Nobody has such an address, and made-up customers often do."""
NOT_MAIL = (
    *(".localhost", ".localdomain", ".service", ".socket", ".timer", ".target"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".js", ".css", ".json", ".txt", ".yaml"),
    *(".yml", ".html", ".patch", ".tgz", ".gz", ".lock", ".log", ".shape"),
)
"""How a systemd unit, an image such as `logo@2x.png` and the like end."""
SSH_NAMES = (".openssh.com", ".libssh.org")


def with_stand_ins(text: str) -> tuple[str, int]:
    """The text, and how many addresses were replaced in it."""
    if "@" not in text and "%40" not in text:
        return text, 0
    pieces: list[str] = []
    position = 0
    for match in ADDRESS.finditer(text):
        before, name, at, domain, code = match.groups()
        name = name.lstrip("._+-'")
        is_user_in_url = (before or "").startswith("://")
        if name and not (code or is_user_in_url) and _is_real(name, domain):
            pieces += text[position : match.end(2) - len(name)], _stand_in(name, at, domain)
            position = match.end(4)
    return "".join(pieces) + text[position:], len(pieces) // 2


def _is_real(name: str, domain: str) -> bool:
    return name != "git" and not f".{domain.lower()}".endswith(RESERVED + NOT_MAIL + SSH_NAMES)


def _stand_in(name: str, at: str, domain: str) -> str:
    digest = blake2b(f"{name}@{domain}".lower().encode(), digest_size=4).hexdigest()
    return f"person-{digest}{at}example.com"
