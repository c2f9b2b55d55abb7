"""Failed tests and their messages, from CTRF, JUnit XML or what a test runner printed."""

import re
from typing import Any
from xml.etree import ElementTree

from memory.files.json_values import at, objects, text
from memory.transcript import FailedTest, GraderReport

LONGEST_MESSAGE = 600
OUTPUT_LINES = 12

_COLOURS = re.compile(r"\x1b\[[\d;]{0,20}m")
_FAILED = re.compile(
    r"(?:FAILED|ERROR) (\S+\.py\b.*)|(?:FAIL|ERROR): (\w+ \([\w.]+\))|--- FAIL: (\S+)"
)
_HEADING = re.compile(r"_{3,200} (.{1,300}) _{3,200}")
_PASSED = re.compile(r"\b(\d{1,6}) passed\b")


def from_ctrf(report: Any) -> GraderReport:
    tests = objects(at(report, "results", "tests"))
    failed = (
        FailedTest(text(test.get("name")), _message(text(test.get("trace")), test.get("message")))
        for test in tests
        if test.get("status") == "failed"
    )
    return _counted(tuple(failed), sum(test.get("status") == "passed" for test in tests))


def from_junit(xml: str) -> GraderReport:
    try:
        cases = list(ElementTree.fromstring(xml).iter("testcase"))
    except (ElementTree.ParseError, ValueError):
        return GraderReport()
    failed, passed = [], 0
    for case in cases:
        if faults := [child for child in case if child.tag in ("failure", "error")]:
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            failed.append(
                FailedTest(name, _message(faults[0].text or "", faults[0].get("message")))
            )
        else:
            passed += case.find("skipped") is None
    return _counted(tuple(failed), passed)


def _counted(failed: tuple[FailedTest, ...], passed: int) -> GraderReport:
    """These reports list every test, so where none is listed as passing, none was mended."""
    return GraderReport(failed, passed, mended_tests=0 if failed and not passed else None)


def from_output(output: str) -> GraderReport:
    """The summaries of pytest, unittest and `go test`."""
    errors: dict[str, list[str]] = {}
    failed: dict[str, str] = {}
    heading, passed = "", 0
    for line in _COLOURS.sub("", output).splitlines():
        line = line[:2000]
        if found := _HEADING.fullmatch(line):
            heading = found[1]
        elif line.startswith("E "):
            errors.setdefault(heading, []).append(line)
        elif found := _FAILED.match(line):
            name, _, short = found[found.lastindex or 0].partition(" - ")
            # pytest cuts the summary's message short, and heads the whole one `Class.test`.
            whole = errors.get(name.partition("::")[2].replace("::", "."), [])
            failed[name.strip()] = _message("\n".join(whole), short)
        elif found := _PASSED.search(line):
            passed = int(found[1])
    return GraderReport(tuple(FailedTest(*test) for test in failed.items()), passed)


def ending_of(output: str) -> str:
    lines = [line[:300] for line in _COLOURS.sub("", output[-20_000:]).splitlines() if line.strip()]
    return "\n".join(lines[-OUTPUT_LINES:])


def _message(trace: str, given: Any) -> str:
    """pytest starts the lines that say what went wrong with an E."""
    errors = [line[1:].strip() for line in trace.splitlines() if line.startswith("E ")]
    return ("\n".join(errors) or text(given) or trace[-LONGEST_MESSAGE:]).strip()[:LONGEST_MESSAGE]
