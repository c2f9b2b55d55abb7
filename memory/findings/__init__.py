"""Things noticed in hindsight, each with the turns that show it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from memory.events import AnyEvent, Forgetting
from memory.findings import (
    assumed,
    contradicted,
    entity_switch,
    false_success,
    forbidden_change,
    loop,
    lost_diagnosis,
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
    forgetting: Forgetting | None = None
    """The kind of forgetting that its findings usually show."""


DETECTORS = {
    "repeated_failure": Detector("Failed call repeated", repeated_failure.find, "repeat"),
    "loop": Detector("Loop", loop.find, "repeat"),
    "ungrounded": Detector("Unsupported argument", ungrounded.find),
    "assumed": Detector("Assumed data", assumed.find),
    "contradicted": Detector("Outdated value used", contradicted.find, "fact"),
    "entity_switch": Detector("Entity switched", entity_switch.find, "entity"),
    "false_success": Detector("Success claimed after an error", false_success.find),
    "open_blocker": Detector("Answer over an open blocker", open_blocker.find, "requirement"),
    "forbidden_change": Detector("Forbidden change", forbidden_change.find, "requirement"),
    "lost_diagnosis": Detector("Diagnosis lost in a compaction", lost_diagnosis.find, "diagnosis"),
    "own_file": Detector("Own file read as new", needed_again.find_own_file, "fact"),
    "needed_again": Detector("Needed again after a compaction", needed_again.find, "fact"),
}


def find_all(turns: Sequence[Turn], events: Sequence[AnyEvent] = ()) -> list[Finding]:
    """Every detector's findings, in the order of their turns. `events` are the recorded ones."""
    run = ParsedRun(turns, events)
    findings = (finding for detector in DETECTORS.values() for finding in detector.find(run))
    return sorted(findings, key=lambda finding: finding.turn)
