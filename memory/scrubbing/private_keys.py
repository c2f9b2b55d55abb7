"""Finds the lines of private keys, whatever a tool has put around each of them.

An agent sees a key numbered, indented, quoted, in a diff or among search results, and often only
its start or its end. So a key is any block of base64 lines beside a private key's heading or foot.
"""

from collections.abc import Iterator

import re2

from memory.scrubbing.literals import Span

HEADING = re2.compile(rb"BEGIN [A-Z0-9 ]*PRIVATE KEY|Private-Lines:")
FOOT = re2.compile(rb"END [A-Z0-9 ]*PRIVATE KEY")
BOUNDARY = re2.compile(rb"-- ?(?:BEGIN|END) |Private-Lines:")
LINE = re2.compile(rb"[A-Za-z0-9/][A-Za-z0-9+/]{15,}={0,2}")
SHORT_LINE = re2.compile(rb"[A-Za-z0-9+/]{2,}={1,2}|[A-Za-z0-9+/]{4,}")
# How PKCS #1, PKCS #8, SEC 1 and OpenSSH keys begin, for one that has lost its heading.
FIRST_LINE = re2.compile(
    rb"MII[A-Za-z0-9+/]{3}IBA(?:AKC|AKB|DANBg)|MIGHAgEAMBMG|MHcCAQEE|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXk"
)
FULL_LINE = 40
LONGEST_GAP = 300
"""Between two lines: room for a path and a line number, or for an encrypted key's headers."""


def private_key_lines(text: bytes) -> Iterator[Span]:
    if not (HEADING.search(text) or FOOT.search(text) or FIRST_LINE.search(text)):
        return
    for block in _blocks(text):
        (start, _), (_, end) = block[0], block[-1]
        before = text[max(0, start - LONGEST_GAP) : start].rpartition(b"END ")[2]
        after = text[end : end + LONGEST_GAP].partition(b"BEGIN ")[0]
        foot = FOOT.search(after)
        if foot or HEADING.search(before) or FIRST_LINE.match(text, start):
            yield from block
            if foot:
                yield from _short_last_line(after[: foot.start()], end)


def _blocks(text: bytes) -> Iterator[list[Span]]:
    blocks: list[list[Span]] = []
    end = -LONGEST_GAP - 1
    for line in LINE.finditer(text):
        if len(line[0]) < FULL_LINE and line[0].islower():
            continue
        if line.start() - end > LONGEST_GAP or BOUNDARY.search(text, end, line.start()):
            blocks.append([])
        blocks[-1].append(line.span())
        end = line.end()
    return (block for block in blocks if any(b - a >= FULL_LINE for a, b in block))


def _short_last_line(gap: bytes, offset: int) -> list[Span]:
    """The last word above the foot, unless it is a line number."""
    words = SHORT_LINE.finditer(gap.rpartition(b"\n")[0] or gap)
    return [(offset + w.start(), offset + w.end()) for w in words if not w[0].isdigit()][-1:]
