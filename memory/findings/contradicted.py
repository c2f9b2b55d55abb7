"""A record is read again and has changed, yet a later call gives the value that it had before."""

from collections import Counter
from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.effects import READ_CHARS
from memory.text.prose import excerpt
from memory.text.steps import Step
from memory.text.values import leaves, parse_json


def find(run: ParsedRun) -> Iterator[Finding]:
    results: dict[str, str] = {}
    own_writes: set[tuple[str, str]] = set()
    outdated: dict[tuple[str, str], tuple[Step, str]] = {}
    for step in (step for step in run.steps if not step.command):
        if step.changes:
            given = dict.fromkeys(leaves(step.call.arguments))
            for key, old in (pair for pair in given if pair in outdated):
                reading, new = outdated[key, old]
                if _is_about(step, reading):
                    del outdated[key, old]
                    text = (
                        f"Gives {key} `{excerpt(old, 60)}` to {step.call.name}, although at turn "
                        f"{reading.turn} {reading.call.name} showed it as `{excerpt(new, 60)}`."
                    )
                    yield Finding("contradicted", step.turn, text, (reading.turn,))
            own_writes.update(given)
        elif not step.failed:
            before = results.get(step.signature, step.result)
            results[step.signature] = step.result
            for key, old, new in _differences(before, step.result):
                outdated.pop((key, new), None)
                # To take back its own change, an agent has to give the old value.
                if (key, new) not in own_writes:
                    outdated[key, old] = (step, new)


def _is_about(change: Step, reading: Step) -> bool:
    values = {value for _, value in leaves(change.call.arguments)}
    return reading.turn < change.turn and all(
        v in values for _, v in leaves(reading.call.arguments)
    )


def _differences(before: str, after: str) -> list[tuple[str, str, str]]:
    if before == after:
        return []
    old, new = _fields(before), _fields(after)
    return [(key, old[key], value) for key, value in new.items() if old.get(key, value) != value]


def _fields(result: str) -> dict[str, str]:
    """A key that comes twice belongs to a list, in which nothing says which value went where."""
    pairs = list(leaves(parse_json(result[:READ_CHARS])))
    counts = Counter(key for key, _ in pairs)
    return {key: value for key, value in pairs if counts[key] == 1}
