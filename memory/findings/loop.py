"""The same thing is done or said three times or more, and nothing new comes of it."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator

from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.prose import quoted, turn_list
from memory.text.steps import Step

TIMES = 3
WITHIN_TURNS = 12
SAME_SHARE = 0.85
SHORTEST_MESSAGE = 60
"""Shorter messages are formulas, such as handing over to the next speaker."""

_WAITING = re.compile(r"sleep|wait|poll|status|think|todo", re.I)


def find(run: ParsedRun) -> Iterator[Finding]:
    for turns in _rounds(_calls(run)):
        step = next(step for step in run.steps_by_turn[turns[0]] if not step.failed)
        text = f"Goes in circles: {step.label} gives the same result at {turn_list(turns)}."
        yield _finding(text, turns)
    for step, turns in _vain_fixes(run):
        text = f"Goes in circles: after each change, {step.label} fails as before, at "
        yield _finding(f"{text}{turn_list(turns)}: {quoted(step.complaint)}", turns)
    for turns in _rounds(_messages(run)):
        said = quoted(run.said[turns[0]])
        text = f"Goes in circles, with much the same message at {turn_list(turns)}: {said}"
        yield _finding(text, turns)


def _finding(text: str, turns: list[int]) -> Finding:
    return Finding("loop", turns[1], text, (turns[0], *turns[2:6]))


def _calls(run: ParsedRun) -> Iterator[tuple[Hashable, int]]:
    """A change that was not tried before is progress, so calls on its two sides never match."""
    counts = Counter(step.signature for step in run.steps)
    changes: set[str] = set()
    for number, steps in enumerate(run.steps_by_turn):
        worked = []
        for step in steps:
            if step.changes:
                changes.add(step.signature)
            if not step.failed:
                worked.append((step.signature, step.result))
        # Most calls are made once, and their results need not be hashed.
        if worked and counts[worked[0][0]] >= TIMES and not _WAITING.search(worked[0][0][:60]):
            yield (tuple(worked), len(changes)), number


def _vain_fixes(run: ParsedRun) -> Iterator[tuple[Step, list[int]]]:
    """A command that still fails in the same way after one fix upon another."""
    failures: dict[tuple[str, str], dict[int, Step]] = defaultdict(dict)
    changes = 0
    for step in run.steps:
        if step.failed and step.command and step.complaint:
            failures[step.signature, step.complaint].setdefault(changes, step)
        changes += step.changes and not step.failed
    for after_changes in failures.values():
        turns = sorted({step.turn for step in after_changes.values()})
        if len(turns) > TIMES:
            yield next(iter(after_changes.values())), turns


def _messages(run: ParsedRun) -> Iterator[tuple[Hashable, int]]:
    """Each message under the number of the first recent one that says nearly the same."""
    recent: deque[tuple[set[str], int]] = deque(maxlen=WITHIN_TURNS)
    for turn, said in zip(run.turns, run.said, strict=True):
        is_prose = len(said) >= SHORTEST_MESSAGE and "{" not in said[:40]
        if is_prose and not turn.tool_calls and turn.number not in run.program_turns:
            words = set(said.lower().split())
            alike = (key for other, key in recent if _are_alike(words, other))
            recent.append((words, next(alike, turn.number)))
            yield recent[-1][1], turn.number


def _are_alike(one: set[str], other: set[str]) -> bool:
    least = SAME_SHARE * max(len(one), len(other))
    return min(len(one), len(other)) >= least and len(one & other) >= least


def _rounds(occurrences: Iterator[tuple[Hashable, int]]) -> list[list[int]]:
    """The turns of each thing that recurs at short intervals. Interleaved ones are one loop."""
    latest: dict[Hashable, list[int]] = {}
    rounds = []
    for key, turn in occurrences:
        if key not in latest or turn - latest[key][-1] > WITHIN_TURNS:
            latest[key] = []
            rounds.append(latest[key])
        latest[key].append(turn)
    loops: list[list[int]] = []
    for turns in rounds:
        if len(turns) >= TIMES and (not loops or turns[0] > loops[-1][-1]):
            loops.append(turns)
    return loops
