"""The user names one order, account or item, and the agent changes another of the same kind."""

from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.identifiers import identifiers, mentioned, plain
from memory.findings.run import Run


def find(run: Run) -> Iterator[Finding]:
    kinds: dict[str, str] = {}
    changed = set()
    for step in run.steps:
        for key, value in identifiers(step):
            kinds.setdefault(plain(value), key)
            if step.changes:
                changed.add(plain(value))
    if not changed:
        return

    agreed: set[str] = set()
    looked_up: dict[str, int] = {}
    in_question: dict[str, tuple[str, int]] = {}
    for number, steps in enumerate(run.steps_by_turn):
        # One that the agent went on to look up and tell the user about is no silent switch.
        for value in mentioned(run.said[number]) if in_question else ():
            _, named_at = in_question.get(kinds.get(value, ""), ("", number))
            if looked_up.get(value, 0) > named_at:
                agreed.add(value)
        for step, key, value in ((s, *pair) for s in steps for pair in identifiers(s)):
            if not step.changes:
                looked_up[plain(value)] = number
            elif key in in_question and plain(value) not in agreed:
                meant, turn = in_question.pop(key)
                text = (
                    f"Calls {step.call.name} on `{value}`, but the {key} that the user named "
                    f"at turn {turn} is `{meant}`, which is never changed."
                )
                yield Finding("entity_switch", number, text, (turn,))
        for value in mentioned(run.heard[number]):
            agreed.add(value)
            if value in kinds and value not in changed:
                in_question[kinds[value]] = (value, number)
