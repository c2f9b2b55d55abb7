"""The user names one order, account or item, and the agent changes another of the same kind."""

import re
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.id_arguments import id_arguments, mentioned, plain
from memory.findings.parsed_run import ParsedRun
from memory.text.effects import READ_CHARS


def find(run: ParsedRun) -> Iterator[Finding]:
    kinds: dict[str, str] = {}
    changed = set()
    for step in run.steps:
        for key, value in id_arguments(step):
            kinds.setdefault(plain(value), key)
            if step.changes:
                changed.add(plain(value))
    if not changed:
        return

    shapes = {_shape(value): kinds[value] for value in changed if not value.isalpha()}
    # Where one thing is swapped for another, its shape cannot say which of the two was named.
    swapped = {key.removeprefix("new_") for key in kinds.values() if key.startswith("new_")}
    shapes = {
        shape: key for shape, key in shapes.items() if key.removeprefix("new_") not in swapped
    }
    agreed: set[str] = set()
    looked_up: dict[str, int] = {}
    in_question: dict[str, tuple[str, int]] = {}
    for number, steps in enumerate(run.steps_by_turn):
        # One that the agent went on to look up and tell the user about is no silent switch.
        for value in mentioned(run.said[number]) if in_question else ():
            meant, named_at = in_question.get(kinds.get(value, ""), ("", number))
            if looked_up.get(value, 0) > named_at or meant not in kinds:
                agreed.add(value)
        for step, key, value in ((s, *pair) for s in steps for pair in id_arguments(s)):
            if not step.changes:
                looked_up[plain(value)] = number
            elif key in in_question and plain(value) not in agreed:
                meant, turn = in_question.pop(key)
                text = (
                    f"Calls {step.call.name} on `{value}`, but the {key} that the user named "
                    f"at turn {turn} is `{meant}`, which is never changed."
                )
                yield Finding("entity_switch", number, text, (turn,))
        # What a change gives back, such as a new booking's id, is the agent's to go on with.
        for step in (step for step in steps if step.changes and in_question):
            agreed.update(mentioned(step.result[:READ_CHARS]))
        for value in mentioned(run.heard[number]):
            agreed.add(value)
            if value not in changed and (key := kinds.get(value) or shapes.get(_shape(value), "")):
                in_question[key] = (value, number)


def _shape(identifier: str) -> str:
    """`NP-1001` and `NP-2002` are of one kind, even if no call ever says so."""
    return re.sub(r"\d", "0", identifier)
