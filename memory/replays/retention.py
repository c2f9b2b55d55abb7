"""Retention: of the earlier values that each call used, how many a policy had kept in view.

This is a proxy for task success. A recorded agent cannot show what it would have done without them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.policies import POLICIES
from memory.replays.lens import Need, judge, values_needed
from memory.settings import MAX_BUDGET, MIN_BUDGET, PAPER, MemorySettings, for_budget
from memory.text.tokens import turn_tokens
from memory.text.values import ValueSources
from memory.transcript import Turn, seen_turns

BASELINES = ("recent-k", "discard-tool", "summary", "plan-protected", "plan-restated")
"""With its whole budget `naive` is `recent-k`, and `probe-gated` needs a model."""
WITHOUT_RECALLS = "sam-without-recalls"
TITLES = {
    **{name: POLICIES[name].title for name in ("none", *BASELINES)},
    WITHOUT_RECALLS: "SAM without recalls",
    "sam": POLICIES["sam"].title,
}
PAGE_SIZES = (250, 500, 1_000, 2_000, 4_000, 8_000, 16_000, PAPER.page_tokens)


class RetentionCounts(Struct):
    """Counted over the turns whose calls used an earlier value."""

    turns: int = 0
    values: int = 0
    missed: int = 0
    unexplained: int = 0
    """Missed, or in view without its key or its line, as in a bare list of values."""
    tokens: int = 0

    @property
    def in_view_percent(self) -> float:
        return 100 * (1 - self.missed / self.values)

    @property
    def explained_percent(self) -> float:
        return 100 * (1 - self.unexplained / self.values)

    @property
    def mean_tokens(self) -> int:
        return round(self.tokens / self.turns)


class Comparison(Struct):
    """It has no tallies until it is given a run in which a call used an earlier value."""

    runs: int = 0
    policies: dict[str, RetentionCounts] = {}
    """By the names in `TITLES`."""
    sweep: dict[int, RetentionCounts] = {}
    """SAM, by page size."""

    def add(
        self,
        turns: Sequence[Turn],
        budget: int,
        page_sizes: Iterable[int] = (),
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Count one more run. `tick` is called at every turn of every replay."""
        if not (needs := needs_by_turn(turns)):
            return
        self.runs += 1
        turns, engine = turns[: max(needs) + 1], ExtractiveEngine()
        sam = for_budget(budget)
        entrants = [
            *(
                (self.policies.setdefault(name, RetentionCounts()), s)
                for name, s in _contenders(budget)
            ),
            *(
                (self.sweep.setdefault(n, RetentionCounts()), replace(sam, page_tokens=n))
                for n in page_sizes
            ),
        ]
        for tally, settings in entrants:
            _count(turns, needs, Memory(settings, engine), tally, tick)

    def best_baseline(self, count: str) -> tuple[str, int]:
        """The baseline that has the fewest `missed` or `unexplained`, and how many that is."""
        counts = {name: getattr(self.policies[name], count) for name in BASELINES}
        return min(counts.items(), key=lambda item: item[1])


def budget_for(turns: Sequence[Turn], share: float) -> int:
    """A share of the run's size after turn 0."""
    return share_of(sum(map(turn_tokens, turns[1:])), share)


def share_of(tokens: int, share: float) -> int:
    return min(max(int(tokens * share), MIN_BUDGET), MAX_BUDGET)


def page_sizes_for(largest_budget: int) -> list[int]:
    """Up to six sizes. A page larger than the budget is never filled, so one such is enough."""
    sizes = [size for size in PAGE_SIZES if size < largest_budget * 2]
    return sizes[-6:] if len(sizes) > 3 else list(PAGE_SIZES[:3])


def needs_by_turn(turns: Sequence[Turn]) -> dict[int, list[Need]]:
    sources, needs = ValueSources(), {}
    for turn in seen_turns(turns):
        if found := values_needed(turn, sources):
            needs[turn.number] = found
        sources.add(turn)
    return needs


def _contenders(budget: int) -> Iterator[tuple[str, MemorySettings]]:
    for name in TITLES:
        if name == WITHOUT_RECALLS:
            yield name, replace(for_budget(budget), recall="off")
        else:  # The plan policies would otherwise stop at four turns, and leave room unused.
            yield name, replace(for_budget(budget, name), keep_turns=budget)


def _count(
    turns: Sequence[Turn],
    needs: Mapping[int, list[Need]],
    memory: Memory,
    tally: RetentionCounts,
    tick: Callable[[], None],
) -> None:
    memory.observe(turns[0])
    for turn in turns[1:]:
        tick()
        if needed := needs.get(turn.number):
            context = memory.prepare()
            tally.turns += 1
            tally.values += len(needed)
            tally.tokens += context.tokens
            # A context that has lost nothing has every value, and reading it all is quadratic.
            if memory.settings.policy != "none":
                for value in judge(needed, context.messages[len(turns[0].messages) :]):
                    tally.missed += not value.in_view
                    tally.unexplained += not value.explained
        else:
            memory.skip()
        memory.observe(turn)
