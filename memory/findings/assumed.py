"""The agent says that it will go on with assumed or simulated data, in place of the real thing."""

import re
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.prose import has_any, quoted, sentence_at

_HINTS = ("assum", "hypothetical", "simulat", "synthetic", "made-up")
_STAND_IN = re.compile(
    r"(?:let's|let us|(?:we|i)(?:'ll| will)) assume"
    r"|(?:hypothetical|simulated|synthetic|assumed|made-up) (?:\w{1,20} )?"
    r"(?:data|results?|values?|outputs?|list|prices?|figures|numbers)"
    r"|simulate (?:the|this) (?:\w{1,20} ){0,2}(?:data|results?|outputs?|extraction|search)",
    re.I,
)


def find(run: ParsedRun) -> Iterator[Finding]:
    """Only the first is reported: the later ones build on it."""
    if not run.turns or has_any(run.heard[0], _HINTS[1:]):
        return
    if any(step.command and step.changes for step in run.steps):
        return  # An agent that is changing and testing code makes up data for good reasons.
    for number, said in enumerate(run.said):
        if has_any(said, _HINTS) and (match := _STAND_IN.search(said)):
            sentence = quoted(sentence_at(said, match.start()), 200)
            yield Finding(
                "assumed",
                number,
                f"Goes on with an assumption in place of real data: {sentence}",
                (number - 1,),
            )
            return
