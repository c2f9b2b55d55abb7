"""What is said of a file or a record that no reader knows."""

import re

from memory.formats.conversation_text import TextLocation
from memory.formats.mappings import as_expression

NOTHING_FOUND = "no conversation was found in it"
NOT_A_RUN = "this record is not a run in any format that Cuebook reads."
WAY_IN = "Import it with a mapping that says where its messages are."
IF_ONE = "If it has one, import it with a mapping that says where its messages are."
IN_PROSE = (
    "this seems to be a conversation in plain text, which is not read. "
    "Save it as JSON Lines, with a `role` and a `content` for each message."
)
SPEAKER_LINE = re.compile(
    rb"^(?:# aider chat started|<\|im_start\|>|[#*\[ ]{0,6}(?i:assistant|ai)[*\]]{0,2}(?::|\r?$))",
    re.MULTILINE,
)


def seems_there(place: TextLocation) -> str:
    where = f" (first at `{as_expression(place.path)}`)" if place.path else ""
    return f"a conversation seems to be there{where}, in a layout that is not known. {WAY_IN}"


def unmatched(fields: list[str]) -> str:
    listed = ", ".join(field[:40] for field in fields[:12])
    return f" No mapping that was given fits. The first record has: {listed}." if fields else ""
