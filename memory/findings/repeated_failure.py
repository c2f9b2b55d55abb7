"""A call that had already failed is made again, unchanged, and fails in the same way."""

from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.run import Run


def find(run: Run) -> Iterator[Finding]:
    first_failures: dict[tuple[str, str, str], int] = {}
    for step in run.steps:
        if not step.failed:
            continue
        key = (step.call.name, step.call.arguments_text, step.result)
        first = first_failures.setdefault(key, step.turn)
        if first != step.turn:
            text = f"Repeats the call to {step.call.name} that failed at turn {first}."
            yield Finding("repeated_failure", step.turn, text, (first,))
