"""Where a run parts from the attempts at the same task that succeeded."""

from collections.abc import Iterator, Sequence

from annotation.models.clues import Clue
from annotation.suggestions.changes import Change
from annotation.suggestions.turn_roles import TurnRoles
from memory.text.prose import excerpt
from memory.text.values import leaves

Values = frozenset[tuple[str, str]]


def different_change(run: TurnRoles, successes: Sequence[TurnRoles]) -> Iterator[Clue]:
    """The first change that no successful attempt made."""
    theirs = [change for success in successes for change in _made(success)]
    files = {change.file for change in theirs}
    calls = {(change.step.call.name, _values(change)) for change in theirs}
    for change in _made(run):
        step = change.step
        if change.file and change.file not in files:
            yield Clue(step.turn, reason=f"No successful attempt changed `{change.file}`.")
            return
        if not change.file and (step.call.name, _values(change)) not in calls:
            alike = [values for name, values in calls if name == step.call.name]
            yield Clue(step.turn, reason=_difference(change, alike))
            return


def missing_change(run: TurnRoles, successes: Sequence[TurnRoles]) -> Iterator[Clue]:
    """The run ends without a change that every successful attempt made."""
    missing = set.intersection(*map(_targets, successes)) - _targets(run)
    spoken = [number for number in run.working if not run.turns[number].tool_calls]
    if missing and spoken:
        reason = f"The run ends without {min(missing)}, which every successful attempt did."
        yield Clue(spoken[-1], reason=reason)


def parts_ways(run: TurnRoles, successes: Sequence[TurnRoles]) -> Iterator[Clue]:
    """The first call after the longest opening that a successful attempt shares."""
    closest = max(successes, key=lambda success: _shared_calls(run, success))
    shared = _shared_calls(run, closest)
    if 2 <= shared < len(closest.steps):
        after = run.steps[shared - 1].turn
        turn = run.steps[shared].turn if shared < len(run.steps) else after + 1
        theirs = closest.steps[shared].label
        reason = f"A successful attempt made the same {shared} calls, and then {theirs}."
        yield Clue(turn, reason=reason, evidence=(after,) if after != turn else ())


def _shared_calls(run: TurnRoles, other: TurnRoles) -> int:
    pairs = list(zip(run.steps, other.steps, strict=False))
    return next((n for n, (a, b) in enumerate(pairs) if a.signature != b.signature), len(pairs))


def _made(run: TurnRoles) -> Iterator[Change]:
    return (change for change in run.changes if not change.step.failed)


def _targets(run: TurnRoles) -> set[str]:
    return {
        f"changing `{change.file}`" if change.file else f"calling {change.step.call.name}"
        for change in _made(run)
    }


def _values(change: Change) -> Values:
    """Free text, such as a summary, never matches exactly, so only one-word values count."""
    pairs = leaves(change.step.call.arguments)
    return frozenset((key, value) for key, value in pairs if len(value[:200].split()) == 1)


def _difference(change: Change, alike: list[Values]) -> str:
    step, values = change.step, _values(change)
    if not alike:
        return f"Calls {step.label}. No successful attempt used {step.call.name}."
    closest = min(alike, key=lambda other: (len(other ^ values), sorted(other)))
    theirs = dict(sorted(closest - values))
    for key, value in leaves(step.call.arguments):
        if key in theirs and (key, value) not in closest:
            return (
                f"Calls {step.call.name} with {key} `{excerpt(value, 60)}`, where a successful "
                f"attempt gave `{excerpt(theirs[key], 60)}`."
            )
    return f"Calls {step.label} with other arguments than any successful attempt gave."


SIGNALS = (different_change, missing_change, parts_ways)
