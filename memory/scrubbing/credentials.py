"""Finds credentials in text: by Kingfisher's rules for providers' keys, and by ours for the rest.

Kingfisher only scans here. It is never asked to validate, which would send a key to its provider.
No rule goes by entropy alone, since that would take the ids and hashes that memory has to keep.
"""

import re
import threading
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import re2

from memory.scrubbing.literals import Span, is_placeholder
from memory.scrubbing.logins import passwords_in_logins
from memory.scrubbing.passwords import named_secrets
from memory.scrubbing.private_keys import private_key_lines

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# Kingfisher takes these only at one exact length, or beside their provider's name or other half.
SHAPES = (
    rb"(?:A3T[A-Z0-9]|ABIA|ACCA|AKIA|ASIA)[0-9A-Z]{16}\b",
    rb"eyJ[\w=-]{8,}(?:\.{1,2}[\w=-]{8,})+",
    rb"sk-[\w-]*\d[\w-]*",
    rb"(?:hf|gsk|npm|xai|pplx|tvly|gh[pousr]|[sr]k_(?:test|live))[_-][a-z0-9-]*[A-Z][A-Za-z0-9-]*",
    rb"(?:github_pat_|gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-|GR1348941|AIza|sq0csp-)[\w-]+",
    rb"xox[abposr]-(?:\d+-)+\w+",
    rb"AKC[A-Za-z0-9]{60,}",
    rb"[0-9a-f]{32}-us\d{1,2}\b",
    rb"(?:bot)?\d{8,10}:AA[\w-]{33}",
    rb"[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}",
    # A private key's heading in base64, as in a kubeconfig, at each of the three alignments.
    rb"LS0tLS1CRUdJTi[A-Za-z0-9]{0,20}(?:UFJJVkFURS|BSSVZBVEUg|QUklWQVRFI)[A-Za-z0-9+/]+={0,2}",
)
SHAPE = re2.compile(rb"\b(?:" + b"|".join(SHAPES) + b")")
SHORTEST_KEY = 20
HEADER = re2.compile(
    rb"(?i)\b(?:bearer|authorization\W{1,5}(?:basic|token|apikey)) +([\w.+/=~-]{12,})"
)
NOT_ONE_KEY = re2.compile(rb"\s|://.*@")
"""Kingfisher gives some findings with their surroundings. Our own rules take the secret alone."""
ESCAPE = re.compile(rb"""(?<!\\)\\+(?:u([0-9a-fA-F]{4})|[nrt"'/])""")
UNESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
LEAD = 8
WINDOW, OVERLAP = 32_768, 4_096
"""A few of Kingfisher's rules read on to the end of their input, so it is given short ones."""
_building = threading.Lock()


class Credential(NamedTuple):
    value: str
    lead: str
    """The few characters before it, which tell a password from the same word elsewhere."""


def find_credentials(text: str) -> Iterator[Credential]:
    """Each as it is written and, where the text has JSON's escapes, also as it reads."""
    written = text.encode(errors="replace")
    plain = ESCAPE.sub(_unescape, written) if b"\\" in written else written
    finders = private_key_lines, _provider_keys, _further_keys, named_secrets, passwords_in_logins
    found = chain.from_iterable(find(plain) for find in finders)
    spans = [(start, end) for start, end in found if not is_placeholder(plain[start:end])]
    yield from (_credential(plain, span) for span in spans)
    if spans and plain != written:
        yield from (_credential(written, span) for span in _as_written(written, spans))


def _credential(text: bytes, span: Span) -> Credential:
    start, end = span
    value, lead = text[start:end], text[max(0, start - LEAD) : start]
    return Credential(value.decode(errors="ignore"), lead.decode(errors="ignore"))


def _provider_keys(text: bytes) -> Iterator[Span]:
    for offset in range(0, len(text), WINDOW):
        for finding in scanner().scan(text[offset : offset + WINDOW + OVERLAP]):
            start, end = (offset + finding.location[at] for at in ("start_offset", "end_offset"))
            if finding.visible and not (
                "curl-auth-user" in finding.rule_id or NOT_ONE_KEY.search(text, start, end)
            ):
                yield start, end


def _further_keys(text: bytes) -> Iterator[Span]:
    yield from (key.span() for key in SHAPE.finditer(text) if len(key[0]) >= SHORTEST_KEY)
    for header in HEADER.finditer(text):
        letters = header[1].translate(None, b"_-.")
        if not (letters.isalpha() and (letters.isupper() or letters[1:].islower())):
            yield header.span(1)


def scanner() -> "Scanner":
    """Takes seconds the first time on a machine. Kingfisher then keeps its compiled rules."""
    # Threads that start together would each build one, at 40 MB apiece.
    with _building:
        return _scanner()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


def _unescape(escape: re.Match[bytes]) -> bytes:
    if escape[1]:
        return chr(int(escape[1], 16)).encode(errors="replace")
    return UNESCAPED.get(escape[0][-1:], escape[0][-1:])


def _as_written(written: bytes, spans: list[Span]) -> Iterator[Span]:
    """From places in the unescaped text to those in the text itself."""
    places, shifts = [0], [0]
    for escape in ESCAPE.finditer(written):
        shifts.append(shifts[-1] + len(escape[0]) - len(_unescape(escape)))
        places.append(escape.end() - shifts[-1])
    for span in spans:
        start, end = (place + shifts[bisect_right(places, place) - 1] for place in span)
        yield start, end
