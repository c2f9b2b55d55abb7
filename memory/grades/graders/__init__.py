"""Graders' reports, read into reasons without a model."""

from collections.abc import Callable, Iterable, Mapping

from memory.grades.grade import Reason
from memory.grades.graders import invalid
from memory.text.effects import ToolEffects
from memory.transcript import Transcript

Grader = Callable[[Transcript, ToolEffects], Iterable[Reason]]

GRADERS: tuple[Grader, ...] = (invalid.reasons,)


def reasons_for(run: Transcript, tools: Mapping[str, bool] | None = None) -> list[Reason]:
    """Why a run did not succeed. `tools` is the project's word on which tools change things."""
    if run.outcome == "success":
        return []
    effects = ToolEffects(run.tools, tools)
    return [reason for grader in GRADERS for reason in grader(run, effects)]
