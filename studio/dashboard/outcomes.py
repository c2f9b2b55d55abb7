"""How often runs succeed: by agent, model and length, and over attempts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from math import comb
from typing import NamedTuple

from django.db.models import Case, Count, Q, Sum, When

from annotation.selection.filters import ATTEMPTS_SHARE
from memory.text.prose import counted
from studio.dashboard.bars import OUTCOMES, Bar, Panel, commonest_first
from studio.dashboard.regrouping import regrouped
from studio.dashboard.scope import DashboardScope, Filters

LENGTHS: dict[str, Filters] = {
    "Up to 20 turns": {"max_turns": 20},
    "21–40": {"min_turns": 21, "max_turns": 40},
    "41–80": {"min_turns": 41, "max_turns": 80},
    "Over 80": {"min_turns": 81},
}
MAX_K = 8
MEASURES = ("avg@k", "pass@k", "pass^k")


class OutcomeTotals(NamedTuple):
    """The totals of the runs that are alike in all that these charts tell apart."""

    agent: str
    model: str
    outcome: str
    length: int
    runs: int
    turns: int


Group = Callable[[OutcomeTotals], tuple[str, Filters]]


class Outcomes:
    def __init__(self, scope: DashboardScope) -> None:
        self.scope = scope
        limits = [filters["max_turns"] for filters in LENGTHS.values() if "max_turns" in filters]
        runs = scope.runs.annotate(
            length=Case(
                *(When(turn_count__lte=most, then=index) for index, most in enumerate(limits)),
                default=len(limits),
            ),
        )
        totals = runs.values_list("agent", "model", "outcome", "length").annotate(
            Count("pk"), Sum("turn_count")
        )
        self.cells = sorted(map(OutcomeTotals._make, totals), key=lambda cell: (cell.length, cell))
        self.counts = Counter[str]()
        for cell in self.cells:
            self.counts[cell.outcome] += cell.runs
        self.counts["invalid"] = scope.runs.filter(outcome="unknown").exclude(invalid="").count()
        self.counts["unknown"] -= self.counts["invalid"]
        self.tasks = self._tasks()

    @property
    def run_count(self) -> int:
        return self.counts.total()

    @property
    def turn_count(self) -> int:
        return sum(cell.turns for cell in self.cells)

    @property
    def success_rate(self) -> float | None:
        graded = self.counts["success"] + self.counts["failure"]
        return self.counts["success"] / graded if graded else None

    def panels(self) -> list[Panel]:
        by_length = self._success(lambda cell: list(LENGTHS.items())[cell.length])
        return [
            _success_panel("Success by agent", self._success_by("agent")),
            _success_panel("Success by model", self._success_by("model")),
            _success_panel("Success by run length", by_length),
            self._over_attempts(),
        ]

    def _success_by(self, field: str) -> list[Bar]:
        """Nothing, where no log gives that name."""
        bars = self._success(
            lambda cell: (getattr(cell, field) or "Not named", {field: getattr(cell, field)})
        )
        return commonest_first(bars) if any(bar.filters[field] for bar in bars) else []

    def _success(self, group: Group) -> list[Bar]:
        bars = []
        graded = (cell for cell in self.cells if cell.outcome != "unknown")
        for name, filters, cells in _grouped(graded, group):
            total = sum(cell.runs for cell in cells)
            for outcome in ("success", "failure"):
                if runs := sum(cell.runs for cell in cells if cell.outcome == outcome):
                    own = {**filters, "outcome": outcome}
                    label = f"{name} ({total:,})"
                    bars.append(Bar(label, runs / total, runs, own, OUTCOMES[outcome]))
        return bars

    def _over_attempts(self) -> Panel:
        tasks = self.tasks
        most = max((attempts for attempts, _, _ in tasks), default=0)
        bars = [bar for k in range(1, min(most, MAX_K) + 1) for bar in _at_k(tasks, k)]
        return Panel(
            "Success over k attempts at a task",
            bars if most > 1 else [],
            "The mean success, the chance that one of k succeeds (pass@k), and that all do "
            "(pass^k). Of the tasks that one agent and model tried at least k times.",
            unit="share",
            most=1,
            stacked=False,
            upright=True,
            series=MEASURES,
        )

    def _tasks(self) -> Counter[tuple[int, int, int]]:
        """How many tasks have so many attempts, successes, and runs among the chosen ones."""
        scope = self.scope
        chosen = scope.holds("pk") if scope.listing.chosen else None
        tasks = scope.filter.queryset.exclude(outcome="unknown").values(*ATTEMPTS_SHARE)
        totals = tasks.annotate(
            attempts=Count("pk"),
            successes=Count("pk", filter=Q(outcome="success")),
            chosen=Count("pk", filter=chosen),
        )
        columns = "attempts, successes, chosen"
        query = f"SELECT {columns}, COUNT(*) FROM found WHERE chosen > 0 GROUP BY 1, 2, 3"
        rows = regrouped(totals.values_list(*columns.split(", ")), columns, query)
        return Counter({(tried, won, chosen): count for tried, won, chosen, count in rows})


def _at_k(every_task: Counter[tuple[int, int, int]], k: int) -> Iterator[Bar]:
    """Each measure is averaged over every way to choose k of a task's n attempts."""
    tasks = Counter({task: count for task, count in every_task.items() if task[0] >= k})
    runs = sum(chosen * count for (_, _, chosen), count in tasks.items())
    means = (
        sum(count * wins / n for (n, wins, _), count in tasks.items()),
        sum(count * (1 - comb(n - wins, k) / comb(n, k)) for (n, wins, _), count in tasks.items()),
        sum(count * comb(wins, k) / comb(n, k) for (n, wins, _), count in tasks.items()),
    )
    detail = f"over {counted(tasks.total(), 'task')}"
    for measure, total in zip(MEASURES, means, strict=True):
        yield Bar(f"k = {k}", total / tasks.total(), runs, {"min_attempts": k}, measure, detail)


def _grouped(
    cells: Iterable[OutcomeTotals], group: Group
) -> list[tuple[str, Filters, list[OutcomeTotals]]]:
    groups = defaultdict(list)
    for cell in cells:
        name, filters = group(cell)
        groups[name, tuple(filters.items())].append(cell)
    return [(name, dict(filters), own) for (name, filters), own in groups.items()]


def _success_panel(title: str, bars: list[Bar], note: str = "") -> Panel:
    return Panel(title, bars, note, unit="share", most=1, series=[*OUTCOMES.values()])
