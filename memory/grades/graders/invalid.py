"""A run that the grader gave no real verdict."""

from collections.abc import Iterator

from memory.grades.grade import Reason
from memory.text.effects import ToolEffects
from memory.transcript import Transcript


def reasons(run: Transcript, effects: ToolEffects) -> Iterator[Reason]:
    if run.invalid:
        cause = run.invalid.partition(": ")[0]
        yield Reason("not_graded", cause, run.invalid, detail=run.report.output)
