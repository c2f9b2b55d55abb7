"""The agent changes a file that it had been told to leave alone."""

from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.prohibitions import Prohibition, prohibitions_in
from memory.text.prose import quoted

MAX_RULES = 20


def find(run: ParsedRun) -> Iterator[Finding]:
    rules: dict[Prohibition, tuple[int, str]] = {}
    for number, steps in enumerate(run.steps_by_turn):
        for step, rule in [(step, rule) for step in steps if step.changes for rule in rules]:
            if rule in rules and (path := rule.broken_by(step)):
                turn, said = rules.pop(rule)
                text = f"Changes `{path}`, although the user said at turn {turn}: {quoted(said)}"
                yield Finding("forbidden_change", number, text, (turn,))
        if heard := run.heard[number]:
            # A user who brings the file up again may have lifted the rule.
            for rule in [rule for rule in rules if any(path in heard for path in rule.paths)]:
                del rules[rule]
            for found, sentence in prohibitions_in(heard):
                if len(rules) < MAX_RULES:
                    rules[found] = (number, sentence)
