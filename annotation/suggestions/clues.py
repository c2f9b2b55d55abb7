"""Gathers every signal's clues about a run. Labels, outcomes and answer keys are not among them."""

from collections.abc import Iterable, Iterator, Sequence

from annotation.models.clues import Clue, Clues
from annotation.suggestions import divergence, signals
from annotation.suggestions.turn_roles import TurnRoles
from memory.findings import Finding, find_all
from memory.transcript import Turn

Strengths = list[dict[str, float]]
"""The same without the words, which is all that learning needs."""

DESCRIPTION = "description"
"""A clue of no strength that every turn has, to stand as the reason where no other does."""


def gather(
    turns: Sequence[Turn],
    findings: Sequence[Finding] | None = None,
    successes: Sequence[Sequence[Turn]] = (),
) -> Clues:
    """`successes` are other attempts at the same task. Without `findings`, they are worked out."""
    if len(turns) < 2:
        return []
    run = TurnRoles(turns)
    findings = find_all(turns) if findings is None else findings
    findings = [finding for finding in findings if finding.turn in run.numbers]
    clues: Clues = [{} for _ in run.numbers]
    for name, clue in _named_clues(
        run, findings, [TurnRoles(turns) for turns in successes if turns]
    ):
        if clue.turn in run.numbers:
            clues[clue.turn - 1].setdefault(name, clue)
    for finding in findings:
        # A read-only turn normally counts against being the pivot, but not one with a finding.
        clues[finding.turn - 1].pop(signals.explores.__name__, None)
    return clues


def strengths(clues: Clues) -> Strengths:
    return [{name: clue.strength for name, clue in turn.items() if clue.strength} for turn in clues]


def _named_clues(
    run: TurnRoles, findings: Sequence[Finding], successes: list[TurnRoles]
) -> Iterator[tuple[str, Clue]]:
    for finding in findings:
        yield finding.kind, Clue(finding.turn, 1, finding.text, finding.evidence)
    for signal in signals.SIGNALS:
        yield from _named(signal.__name__, signal(run))
    for comparison in divergence.SIGNALS if successes else ():
        yield from _named(comparison.__name__, comparison(run, successes))
    yield from _habits(run)
    yield from _named(DESCRIPTION, _descriptions(run))


def _named(name: str, clues: Iterable[Clue]) -> Iterator[tuple[str, Clue]]:
    return ((name, clue) for clue in clues)


def _descriptions(run: TurnRoles) -> Iterator[Clue]:
    deciding = [n for n in run.working if n not in run.exploring and n not in run.remarks]
    early = [] if run.is_conversation else deciding[:3]
    for number in run.numbers:
        steps, said = run.steps_by_turn[number], run.said[number].strip()
        what = f"{steps[0].label}." if steps and not said else run.gist(number)
        if number not in early:
            why = "A guess, as nothing marks this turn out"
        elif number == early[0]:
            why = "The first real step, on which the rest of the run builds"
        else:
            why = "An early step, on which later turns build"
        yield Clue(number, 0, f"{why}: {what}" if steps or said else f"{why}.")


def _habits(run: TurnRoles) -> Iterator[tuple[str, Clue]]:
    """Tools and speakers. These weigh nothing until a project's labels give them weight."""
    for turn in run.turns[1:]:
        for call in turn.tool_calls:
            reason = f"This project's labels point to calls of {call.name}."
            yield f"tool:{call.name}", Clue(turn.number, reason=reason)
        if speaker := turn.messages[0].speaker:
            reason = f"This project's labels point to turns of {speaker}."
            yield f"speaker:{speaker}", Clue(turn.number, reason=reason)
