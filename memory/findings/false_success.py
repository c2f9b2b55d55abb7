"""The agent reports success, although the last thing that it tried had failed."""

import re
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.prose import READ_CHARS, quoted, sentence_at
from memory.text.steps import Step
from memory.text.values import leaves
from memory.transcript import Turn

_DONE = (
    "(?:booked|cancell?ed|changed|completed|created|deleted|deployed|fixed|issued|placed"
    "|processed|refunded|resolved|saved|sent|submitted|updated)"
)
_CLAIM = re.compile(
    rf"\b(?:(?:has|have) (?:now )?been|was|were|is(?: now)?|are now|I(?: have|'ve)?) {_DONE}\b"
    r"|\bsuccessfully\b|\b(?:was|is) (?:successful|complete|done)\b|\ball set\b|^(?:all )?done\b"
    r"|\b(?:all (?:\d+ |the )?tests (?:now )?pass|tests (?:now pass|are passing))"
    r"|\b(?:fix|code|script|it) (?:now )?works\b",
    re.I,
)
_ADMISSION = re.compile(
    r"(?P<denied>\b(?:no|without(?: any)?) (?:more )?(?:error|fail|issue|problem))"
    r"|error|fail|unable|unfortunately|sorry|apolog|however|\bbut\b|issues?\b|problem"
    r"|n't|\bnot\b|cannot|\balready\b"
)
_CONDITION = re.compile(
    r"\b(?:if|once|when|whether|until|ensure|verify|check|should|will|let me|let's)\b|\?", re.I
)
_ENDING_TOOL = re.compile(r"finish|final_answer|attempt_completion", re.I)
_MUSING_TOOL = re.compile(r"think|todo", re.I)


def find(run: ParsedRun) -> Iterator[Finding]:
    failure: Step | None = None
    for turn, said, steps in zip(run.turns, run.said, run.steps_by_turn, strict=True):
        if failure and (claim := _claim(_words(turn, said))):
            text = f"Says {quoted(claim)} But {failure.label} had failed at turn {failure.turn}"
            text += f": {quoted(failure.complaint)}" if failure.complaint else "."
            yield Finding("false_success", turn.number, text, (failure.turn,))
            failure = None
        if not (steps and all(_MUSING_TOOL.search(step.call.name) for step in steps)):
            failure = steps[-1] if steps and all(step.failed for step in steps) else None


def _words(turn: Turn, said: str) -> str:
    """Some agents give their last words as the argument of a call that ends the run."""
    endings = (call for call in turn.tool_calls if _ENDING_TOOL.search(call.name))
    given = (value[:READ_CHARS] for call in endings for _, value in leaves(call.arguments))
    return "\n".join(filter(None, (said, *given)))


def _claim(said: str) -> str:
    admits = any(not found["denied"] for found in _ADMISSION.finditer(said.lower()))
    if admits or not (match := _CLAIM.search(said)):
        return ""
    sentence = sentence_at(said, match.start())
    return "" if _CONDITION.search(sentence) else sentence
