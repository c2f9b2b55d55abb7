"""Things noticed in hindsight, each with the turns that show it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from memory.events import AnyEvent
from memory.findings import (
    assumed,
    false_success,
    forbidden_change,
    loop,
    needed_again,
    open_blocker,
    repeated_failure,
    ungrounded,
)
from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.transcript import Turn

__all__ = ["DETECTORS", "Finding", "find_all"]


class Detector(NamedTuple):
    title: str
    find: Callable[[ParsedRun], Iterable[Finding]]


DETECTORS = {
    "repeated_failure": Detector("Failed call repeated", repeated_failure.find),
    "loop": Detector("Loop", loop.find),
    "ungrounded": Detector("Unsupported argument", ungrounded.find),
    "assumed": Detector("Assumed data", assumed.find),
    "false_success": Detector("Success claimed after an error", false_success.find),
    "open_blocker": Detector("Answer over an open blocker", open_blocker.find),
    "forbidden_change": Detector("Forbidden change", forbidden_change.find),
    "own_file": Detector("Own file read as new", needed_again.find_own_file),
    "needed_again": Detector("Needed again after a compaction", needed_again.find),
}


def find_all(turns: Sequence[Turn], events: Sequence[AnyEvent] = ()) -> list[Finding]:
    """Every detector's findings, in the order of their turns. `events` are the recorded ones."""
    run = ParsedRun(turns, events)
    findings = (finding for detector in DETECTORS.values() for finding in detector.find(run))
    return sorted(findings, key=lambda finding: finding.turn)
