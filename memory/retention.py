"""Retention: of the earlier values that each call used, how many a policy had kept in view.

This is a proxy for task success. A recorded agent cannot show what it would have done without them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.lens import Need, judge, values_needed
from memory.policies import POLICIES
from memory.replay import contexts
from memory.settings import MIN_BUDGET, MemorySettings, for_budget
from memory.tokens import turn_tokens
from memory.transcript import Turn
from memory.values import Sources

BASELINES = ("recent-k", "discard-tool", "summary")


@dataclass
class Tally:
    """Counted over the turns whose calls used an earlier value."""

    turns: int = 0
    values: int = 0
    in_view: int = 0
    explained: int = 0
    """In view with its key or its line. A bare list of values would score only on `in_view`."""
    tokens: int = 0

    @property
    def in_view_share(self) -> float:
        return self.in_view / self.values if self.values else 0.0

    @property
    def explained_share(self) -> float:
        return self.explained / self.values if self.values else 0.0

    @property
    def mean_tokens(self) -> int:
        return round(self.tokens / self.turns) if self.turns else 0


def budget_for(turns: Sequence[Turn], share: float) -> int:
    """A share of the run's size after turn 0."""
    return max(int(sum(map(turn_tokens, turns[1:])) * share), MIN_BUDGET)


def contenders(budget: int) -> dict[str, MemorySettings]:
    """Each policy at this budget by its title, and SAM once more without recalls."""
    found = {POLICIES[name].title: for_budget(budget, name) for name in ("none", *BASELINES, "sam")}
    return found | {"SAM without recalls": replace(for_budget(budget), recall="off")}


def page_sweep(budget: int, sizes: Iterable[int]) -> dict[str, MemorySettings]:
    return {str(size): replace(for_budget(budget), page_tokens=size) for size in sizes}


def measure(
    turns: Sequence[Turn], entrants: Mapping[str, MemorySettings], tallies: dict[str, Tally]
) -> None:
    """Add one run to each entrant's tally."""
    needs = needs_by_turn(turns)
    if not needs:
        return
    engine, opening = ExtractiveEngine(), len(turns[0].messages)
    for name, settings in entrants.items():
        tally = tallies.setdefault(name, Tally())
        for turn, context in contexts(Memory(settings, engine), turns[: max(needs) + 1]):
            if turn.number not in needs:
                continue
            tally.turns += 1
            tally.tokens += context.tokens
            tally.values += len(needs[turn.number])
            if settings.policy == "none":  # It has every value, and reading it all is quadratic.
                tally.in_view, tally.explained = tally.values, tally.values
                continue
            for value in judge(needs[turn.number], context.messages[opening:]):
                tally.in_view += value.in_view
                tally.explained += value.explained


def needs_by_turn(turns: Sequence[Turn]) -> dict[int, list[Need]]:
    sources, needs = Sources(), {}
    for turn in turns:
        if found := values_needed(turn, sources):
            needs[turn.number] = found
        sources.add(turn)
    return needs
