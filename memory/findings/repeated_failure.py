"""A call that had already failed is made again, and fails in the same way."""

from collections import defaultdict
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.output import is_beyond_edits
from memory.text.prose import quoted, turn_list
from memory.text.steps import Step


def find(run: ParsedRun) -> Iterator[Finding]:
    streaks: list[list[Step]] = []
    open_streaks: dict[str, dict[str, list[Step]]] = defaultdict(dict)
    last_change = 0
    for step in run.steps:
        if not step.failed:
            open_streaks.pop(_attempt(step), None)
            last_change = step.turn if step.changes else last_change
        # A failure without a word, such as grep's when nothing matches, is an answer.
        elif complaint := step.complaint:
            streak = open_streaks[_attempt(step)].get(complaint)
            if streak and not _is_fair_retry(step, streak[-1], last_change):
                streak.append(step)
            else:
                streaks.append([step])
                open_streaks[_attempt(step)][complaint] = streaks[-1]
    for first, *repeats in streaks:
        if turns := sorted({step.turn for step in repeats} - {first.turn}):
            text = f"Tries {first.label} again, and gets the same error as at turn {first.turn}: "
            text += quoted(first.complaint)
            if turns[1:]:
                text += f" It does so again at {turn_list(turns[1:])}."
            yield Finding("repeated_failure", turns[0], text, (first.turn, *turns[1:5]))


def _attempt(step: Step) -> str:
    """Changing the same thing with the same tool is one attempt, whatever details were altered."""
    return step.label if step.changes and not step.command else step.signature


def _is_fair_retry(step: Step, before: Step, last_change: int) -> bool:
    """Running a test again after an edit is how debugging goes."""
    edited = last_change >= before.turn and bool(step.command or not step.changes)
    return edited and not is_beyond_edits(step.complaint)
