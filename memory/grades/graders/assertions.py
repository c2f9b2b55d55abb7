"""What tau-bench and tau2 required the agent to say, and tau2's assertions."""

from collections.abc import Iterator

from memory.files.json_values import Json, as_list, at, mapping, objects, text
from memory.grades.differences import shown
from memory.grades.grade import Reason
from memory.text.effects import ToolEffects
from memory.transcript import Transcript


def reasons(run: Transcript, effects: ToolEffects) -> Iterator[Reason]:
    grading = mapping(run.answer_key.get("grading"))
    if run.outcome != "failure" or not grading:
        return
    last = len(run.turns) - 1
    spoke = next((t.number for t in reversed(run.turns[1:]) if t.messages[0].content), None)
    unsaid = [said for said, met in mapping(at(grading, "info", "outputs")).items() if not met]
    unsaid += (
        text(one.get("info")) for one in _unmet(grading, "communicate_checks", "COMMUNICATE")
    )
    for output in unsaid:
        yield Reason(
            "missing_output", output, f"Never told the user “{shown(output, 200)}”.", spoke
        )
    for check in _unmet(grading, "env_assertions", "ENV_ASSERTION"):
        name = text(at(check, "env_assertion", "func_name"))
        arguments = mapping(at(check, "env_assertion", "arguments"))
        given = ", ".join(f"{key}={shown(value)}" for key, value in arguments.items())
        summary = f"At the end, the check {name}({given}) was not met."
        detail = text(at(check, "env_assertion", "message"))
        yield Reason("failed_test", name, summary, cites=(last,), detail=detail)
    for check in _unmet(grading, "nl_assertions", "NL_ASSERTION"):
        claim, detail = text(check.get("nl_assertion")), text(check.get("justification"))
        yield Reason("failed_test", claim, f"Not met: {shown(claim, 300)}", detail=detail)


def _unmet(grading: Json, checks: str, basis: str) -> list[Json]:
    """tau2 also reports checks that are no part of the reward."""
    counts = basis in (as_list(grading.get("reward_basis")) or [basis])
    return [one for one in objects(grading.get(checks)) if counts and one.get("met") is False]
