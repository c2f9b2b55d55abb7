"""Text as a person reads it, where a log holds it with backslash escapes or colour codes.

The index is built from this module's output: changing it needs a migration that reindexes.
"""

import re

MAX_NESTING = 4
"""How often JSON may have been put inside a JSON string."""

_COLOUR = re.compile(r"\x1b(?:\[[0-9;:?]{0,64}(?P<action>[A-Za-z])|\(B)")
_ESCAPE = re.compile(
    r"(?P<utf16>(?:\\u[0-9a-fA-F]{4})+)|\\x(?P<code>[0-9a-fA-F]{2})|\\(?:033|e(?=\[)|[\\\"/nrtbf])"
)
_JOINS_A_WORD = re.compile(r"\\(?:[nrtbf]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|033|e\[)")
_MEANINGS = {"\\\\": "\\", '\\"': '"', "\\/": "/", "\\n": "\n", "\\033": "\x1b", "\\e": "\x1b"}


def readings(text: str) -> list[str]:
    r"""The text, and then its lines that hold escapes, decoded once more in each reading.

    Nothing tells the line break in `one\ntwo` from the path `C:\new`, so both are read both ways.
    """
    found = [_without_colours(text)]
    while len(found) <= MAX_NESTING and "\\" in found[-1]:
        if not (lines := list(filter(_JOINS_A_WORD.search, found[-1].split("\n")))):
            break
        found.append(unescaped("\n".join(lines)))
    return found


def unescaped(text: str) -> str:
    return _without_colours(_ESCAPE.sub(_meaning, text))


def _without_colours(text: str) -> str:
    """A colour may change inside a word. Other codes move the cursor, and so end one."""
    return _COLOUR.sub(lambda code: "" if code["action"] in (None, "m", "K") else " ", text)


def _meaning(escape: re.Match[str]) -> str:
    if escape["utf16"]:
        return bytes.fromhex(escape[0].replace("\\u", "")).decode("utf-16-be", "replace")
    return chr(int(escape["code"], 16)) if escape["code"] else _MEANINGS.get(escape[0], " ")
