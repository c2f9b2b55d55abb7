"""Tests that fail, each with the turns where the agent saw it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from memory.grades.grade import Reason
from memory.text.effects import ToolEffects
from memory.text.prose import excerpt
from memory.transcript import FailedTest, GraderReport, Transcript, Turn

MOST_TESTS = 2000
MOST_CITED = 8
MOST_SEARCHED = 20
"""Of tests that are named by a sentence, each of which takes a pass over the run."""

_TEST_WORD = re.compile(r"test\w{1,200}")


def reasons(run: Transcript, effects: ToolEffects) -> Iterator[Reason]:
    report = run.report
    if run.invalid:
        return
    tests = report.failed_tests[:MOST_TESTS]
    sighted = zip(tests, _sightings(tests, run.turns), strict=True)
    for test, seen in sorted(sighted, key=lambda pair: not pair[1]):
        said = f": {excerpt(test.message.splitlines()[0], 160)}" if test.message.strip() else "."
        verb = "passed before the agent's change, and now fails" if test.passed_before else "fails"
        yield Reason(
            "broken_test" if test.passed_before else "failed_test",
            test.name,
            f"{test.name} {verb}{said}",
            seen[-1] if seen else None,
            cites=tuple(seen[:-1][-MOST_CITED:]),
            detail=test.message,
            extent=_extent(report),
        )
    if not tests and report.output and run.outcome == "failure":
        summary = "The verifier failed the run, and named no test."
        yield Reason("failed_test", "verifier", summary, detail=report.output)


def _extent(report: GraderReport) -> Literal["all", "some", "uncounted"]:
    if report.mended_tests is not None:
        return "some" if report.mended_tests else "all"
    # Not every runner prints how many passed, so none may mean that they were not counted.
    return "some" if report.passed_tests else "uncounted"


def _sightings(tests: Sequence[FailedTest], turns: Sequence[Turn]) -> list[list[int]]:
    """For each test, the turns whose results name it."""
    if not tests:
        return []
    results = [
        (turn.number, message.content)
        for turn in turns[1:]
        for message in turn.messages[1:]
        if not message.unseen
    ]
    by_word: dict[str, dict[int, None]] = defaultdict(dict)
    for number, result in results:
        for word in _TEST_WORD.findall(result):
            by_word[word][number] = None
    found, searches = [], 0
    for test in tests:
        name = _own_name(test.name)
        if _TEST_WORD.fullmatch(name):
            found.append(list(by_word.get(name, ())))
        elif len(name) >= 8 and (searches := searches + 1) <= MOST_SEARCHED:
            found.append(list({number: None for number, result in results if name in result}))
        else:
            found.append([])
    return found


def _own_name(name: str) -> str:
    """Without its file, class or parameters. Django names some tests by their docstrings."""
    name = name.partition("[")[0].rpartition("::")[2]
    first = name.partition(" (")[0]
    return name if " " in first else first.rpartition(".")[2]
