"""The three scales on which a recall is rated, with their anchors."""

from typing import NamedTuple


class Scale(NamedTuple):
    name: str
    question: str
    at_0: str
    at_5: str
    at_10: str


SCALES = (
    Scale(
        "relevance",
        "Does it serve the intent?",
        "none of it does",
        "about half does",
        "every line does",
    ),
    Scale(
        "coverage",
        "Does it hold what the pages say on the intent?",
        "misses all of it",
        "has the main fact only",
        "misses nothing",
    ),
    Scale(
        "consistency",
        "Do the pages support it?",
        "contradicts them",
        "some is unsupported",
        "all is supported",
    ),
)
