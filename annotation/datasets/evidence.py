"""Whether a target could have been written from its prompt alone.

A reviewer has seen the whole run. A target that needs more than the prompt teaches invention.
This is a test of words and values, so a paraphrase can trip it and a wrong inference can pass.
"""

import re
from collections.abc import Sequence

from annotation.datasets.examples import UNGROUNDED
from memory.text.relevance import words
from memory.transcript import Message

MIN_SHARED_WORDS = 0.3
VALUE = re.compile(r"[\w./@-]{2,}", re.ASCII)
LOOKS_EXACT = re.compile(r"\d|\w[_@]\w|/\w+[/.]\w")
CITATION = re.compile(r"\b(?:turn|page)s? \d+", re.IGNORECASE)


def evidence_flags(
    target: str,
    prompt: Sequence[Message],
    evidence: str = "",
    quote: str = "",
    *,
    values_only: bool = False,
) -> tuple[str, ...]:
    """`evidence` is the text of the turn that the reviewer pointed at, and `quote` a part of it."""
    shown = "\n".join(message.text for message in prompt).lower()
    target = CITATION.sub(" ", target).lower()
    grounded = all(value in shown for value in _values(target))
    if grounded and not values_only:
        # The instructions are the same in every prompt, and are no evidence.
        known, said = set(words(prompt[-1].text)), set(words(target))
        borrowed = said.intersection(words(evidence))
        grounded = (
            len(said & known) >= MIN_SHARED_WORDS * len(said)
            and len(borrowed - known) <= len(borrowed) // 4
            and known.issuperset(words(quote)[1:-1] or words(quote))
        )
    return () if grounded else (UNGROUNDED,)


def _values(text: str) -> list[str]:
    """Numbers, ids, paths and addresses."""
    return [token.strip("./-") for token in VALUE.findall(text) if LOOKS_EXACT.search(token)]
