"""Graders' reports, read into reasons without a model."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from memory.files.json_values import Json, at, objects, text
from memory.grades.grade import SUBJECT_LENGTH, Reason
from memory.grades.graders import answers, assertions, calls, ending, invalid, tests
from memory.text.effects import ToolEffects
from memory.transcript import Transcript

Grader = Callable[[Transcript, ToolEffects], Iterable[Reason]]

GRADERS: tuple[Grader, ...] = (
    invalid.reasons,
    ending.reasons,
    calls.reasons,
    assertions.reasons,
    tests.reasons,
    answers.reasons,
)


def reasons_for(run: Transcript, tools: Mapping[str, bool] | None = None) -> list[Reason]:
    """Why a run did not succeed. `tools` is the project's word on which tools change things."""
    if run.outcome == "success":
        return []
    effects = tool_effects(run.tools, run.answer_key, tools)
    found = (reason for grader in GRADERS for reason in grader(run, effects))
    return [replace(reason, subject=reason.subject[:SUBJECT_LENGTH]) for reason in found]


def tool_effects(
    schemas: Iterable[Json], answer_key: Json, setting: Mapping[str, bool] | None
) -> ToolEffects:
    """tau2 logs no tool schemas, but its report says of each expected call whether it writes."""
    checks = objects(at(answer_key, "grading", "action_checks"))
    hints = (
        {"name": text(at(check, "action", "name")), "mutates_state": check["tool_type"] == "write"}
        for check in checks
        if check.get("tool_type")
    )
    return ToolEffects((*hints, *schemas), setting)
