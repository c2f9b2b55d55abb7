"""The ranker's weights, as people read them."""

from math import exp
from typing import NamedTuple

from annotation.suggestions.weights import DEFAULT, Weights
from memory.findings import DETECTORS

TITLES = {
    "idle": "Output of a program, a formula, or the request read out",
    "coordinates": "A team's leader planning or handing over",
    "explores": "Only looks, remarks, or does scratch work",
    "follows_output": "Follows a program's output",
    "late": "Comes about three times as far into the work",
    "changes": "The first lasting change",
    "failed_change": "A change that is refused",
    "reports": "Interprets a tool's result",
    "assumes": "Speaks of assumptions or workarounds",
    "obstacle": "Runs into a crash or a blocked page",
    "new_figures": "States figures that no earlier turn gave",
    "starts_conclusion": "First brings up what the run concludes",
    "on_request": "Takes up the request's words",
    "different_change": "A change that no successful attempt made",
    "missing_change": "Ends without a change that every success made",
    "parts_ways": "Parts from a successful attempt's calls",
    "graded_call": "A call that the grader's report shows to be wrong",
    "graded_refusal": "The last try at a call that the task needed",
    "graded_reply": "A reply that lacks the expected answer",
} | {kind: f"Finding: {detector.title.lower()}" for kind, detector in DETECTORS.items()}


class Shift(NamedTuple):
    """The factor by which a signal multiplies a turn's odds, before and after learning."""

    title: str
    before: float
    after: float


def shifts(weights: Weights) -> list[Shift]:
    """Those that learning moved most come first, and then the strongest."""
    moved = {name: abs(weight - DEFAULT.get(name, 0.0)) for name, weight in weights.items()}
    names = sorted(weights, key=lambda name: (-round(moved[name], 1), -weights[name]))
    return [Shift(_title(n), exp(DEFAULT.get(n, 0.0)), exp(weights[n])) for n in names]


def _title(name: str) -> str:
    habit, _, which = name.partition(":")
    return TITLES.get(name) or (f"Calls {which}" if habit == "tool" else f"Spoken by {which}")
