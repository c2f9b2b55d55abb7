"""A run, read once into the shapes that several detectors need."""

import string
from collections.abc import Sequence
from functools import cached_property

from memory.events import AnyEvent
from memory.findings.prose import heard, said
from memory.findings.steps import Step, steps_of
from memory.transcript import Turn

_SEPARATORS = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


class Run:
    """Lists are indexed by turn number."""

    def __init__(self, turns: Sequence[Turn], events: Sequence[AnyEvent] = ()) -> None:
        self.turns = turns
        self.events = events

    @cached_property
    def steps_by_turn(self) -> list[list[Step]]:
        return [list(steps_of(turn)) for turn in self.turns]

    @cached_property
    def steps(self) -> list[Step]:
        return [step for steps in self.steps_by_turn for step in steps]

    @cached_property
    def said(self) -> list[str]:
        return [said(turn) for turn in self.turns]

    @cached_property
    def heard(self) -> list[str]:
        return [heard(turn) for turn in self.turns]


def pieces(text: str) -> list[bytes]:
    """Lower-case runs of letters and digits. Splitting bytes is several times faster than a regex."""
    return text.encode(errors="replace").lower().translate(_SEPARATORS).split()
