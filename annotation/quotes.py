"""Placing words that a reviewer selected in the message that they came from."""

import re

from annotation.kinds import Quote
from memory.transcript import Turn


def find_quote(turn: Turn, message: int, text: str, near: int) -> Quote | None:
    """The occurrence closest to `near`, since a page may lay a message out differently.

    White space may differ too: JSON is folded for reading, and browsers rewrite line ends.
    """
    if message >= len(turn.messages) or not text.strip():
        return None
    found = re.finditer(r"\s*".join(map(re.escape, text.split())), turn.messages[message].content)
    match = min(found, key=lambda match: abs(match.start() - near), default=None)
    return match and Quote(message, match.start(), match.end(), match[0])
