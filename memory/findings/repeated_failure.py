"""A call that had already failed is made again, and fails in the same way."""

import re
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.run import Run
from memory.prose import quoted, turn_list
from memory.steps import Step

_NO_EDIT_CAN_MEND = re.compile(r"read-only|permission denied|not permitted|command not found", re.I)


def find(run: Run) -> Iterator[Finding]:
    streaks: dict[tuple[str, str], list[list[Step]]] = {}
    last_change = 0
    for step in run.steps:
        if step.failed:
            earlier = streaks.setdefault((_attempt(step), step.complaint), [])
            if earlier and not _is_fair_retry(step, earlier[-1][-1], last_change):
                earlier[-1].append(step)
            else:
                earlier.append([step])
        elif step.changes:
            last_change = step.turn
    for same_failure in streaks.values():
        for first, *repeats in same_failure:
            if turns := sorted({step.turn for step in repeats} - {first.turn}):
                yield _finding(first, turns)


def _attempt(step: Step) -> str:
    """A change whose complaint names a value is the same attempt, whatever else was altered."""
    is_specific = not step.command and step.changes and any(map(str.isdigit, step.complaint))
    return step.call.name if is_specific else step.signature


def _is_fair_retry(step: Step, before: Step, last_change: int) -> bool:
    """Running a test again after an edit is how debugging goes."""
    edited = last_change >= before.turn and bool(step.command or not step.changes)
    return edited and not _NO_EDIT_CAN_MEND.search(step.complaint)


def _finding(first: Step, turns: list[int]) -> Finding:
    text = f"Repeats {first.label}, which had failed at turn {first.turn}, and fails the same way"
    text += f": {quoted(first.complaint)}" if first.complaint else "."
    if turns[1:]:
        text += f" It tries again at {turn_list(turns[1:])}."
    return Finding("repeated_failure", turns[0], text, (first.turn, *turns[1:5]))
