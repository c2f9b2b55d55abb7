"""Things noticed in hindsight, each with the turns that show it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from memory.events import AnyEvent
from memory.findings import repeated_failure
from memory.findings.finding import Finding
from memory.findings.run import Run
from memory.transcript import Turn

__all__ = ["DETECTORS", "Finding", "find_all"]


class Detector(NamedTuple):
    title: str
    find: Callable[[Run], Iterable[Finding]]


DETECTORS = {
    "repeated_failure": Detector("Failed call repeated", repeated_failure.find),
}


def find_all(turns: Sequence[Turn], events: Sequence[AnyEvent] = ()) -> list[Finding]:
    """Every detector's findings, in the order of their turns."""
    run = Run(turns, events)
    findings = (finding for detector in DETECTORS.values() for finding in detector.find(run))
    return sorted(findings, key=lambda finding: finding.turn)
