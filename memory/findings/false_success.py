"""The agent reports success, although the last thing that it tried had failed."""

import re
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.run import Run
from memory.prose import quoted, sentence_at
from memory.steps import Step

_CLAIM = re.compile(
    r"\b(?:(?:has|have|was|were|is|are|'ve) (?:now |been |all )*successfully"
    r"|(?:has|have) (?:now )?been (?:booked|cancell?ed|changed|completed|fixed|processed|updated)"
    r"|I successfully|all (?:\d+ |the )?tests (?:now )?pass|tests (?:now pass|are passing)"
    r"|(?:fix|code|script|it) (?:now )?works\b|ran successfully)",
    re.I,
)
_ADMISSION = re.compile(
    r"error|fail|unable|unfortunately|sorry|apolog|however|\bbut\b|issue|problem|n't|\bnot\b|cannot",
    re.I,
)
_CONDITION = re.compile(r"\b(?:if|once|when|whether|until|ensure|verify|check|should|will)\b", re.I)


def find(run: Run) -> Iterator[Finding]:
    failure: Step | None = None
    for number, steps in enumerate(run.steps_by_turn):
        if failure and (claim := _claim(run.said[number])):
            text = f"Says {quoted(claim)} But {failure.label} had failed at turn {failure.turn}"
            text += f": {quoted(failure.complaint)}" if failure.complaint else "."
            yield Finding("false_success", number, text, (failure.turn,))
        failure = steps[-1] if steps and all(step.failed for step in steps) else None


def _claim(said: str) -> str:
    match = _CLAIM.search(said)
    if not match or _ADMISSION.search(said):
        return ""
    sentence = sentence_at(said, match.start())
    return "" if _CONDITION.search(sentence) else sentence
