"""A run, read once into the shapes that several detectors need."""

from collections.abc import Sequence
from functools import cached_property

from memory.events import AnyEvent
from memory.text.prose import heard, is_program, said
from memory.text.steps import Step, code_step, steps_of
from memory.transcript import Turn, seen_turns


class ParsedRun:
    """Lists are indexed by turn number."""

    def __init__(self, turns: Sequence[Turn], events: Sequence[AnyEvent] = ()) -> None:
        self.turns = seen_turns(turns)
        self.whole_turns = turns
        """With their unseen messages."""
        self.events = events

    @cached_property
    def steps_by_turn(self) -> list[list[Step]]:
        steps = [list(steps_of(turn)) for turn in self.turns]
        for number in self.program_turns:
            if number > 1 and not steps[number - 1]:
                steps[number - 1] += code_step(self.turns[number - 1], self.turns[number])
        return steps

    @cached_property
    def program_turns(self) -> set[int]:
        """In a team of agents, the turns of the member that only runs the others' code."""
        return {turn.number for turn in self.turns[1:] if is_program(turn.messages[0].speaker)}

    @cached_property
    def steps(self) -> list[Step]:
        return [step for steps in self.steps_by_turn for step in steps]

    @cached_property
    def said(self) -> list[str]:
        return [said(turn) for turn in self.turns]

    @cached_property
    def heard(self) -> list[str]:
        return [heard(turn) for turn in self.turns]
