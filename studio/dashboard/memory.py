"""What memory did and what it cost: recall ratings, reminders, tokens and latency, by engine."""

from typing import Any, NamedTuple

from django.db.models import Avg, Case, Count, Exists, F, IntegerField, OuterRef, Sum, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from annotation.kinds import CRITERIA
from annotation.selection.filters import REMINDER_VERDICTS
from memory.settings import BEFORE_CHANGES
from memory.store.models import Replay
from memory.text.prose import counted
from studio.dashboard.bars import ORIGINS, Bar, Panel, commonest_first
from studio.dashboard.scope import DashboardScope

ORIGIN_NAMES = {"replayed": "What-if"}
NEWEST = "In each run's newest whole replay by the engine."
CACHED = "A cached reply counts at what it first cost."

TURNS_WITH_REMINDERS_ON = Case(
    # A log shows the reminders that were given, and seldom the silences between them.
    When(origin="recorded", intervention_count__gt=0, then=F("run__turn_count")),
    When(settings__contains=f'"reminders":"{BEFORE_CHANGES}"', then=F("run__turn_count")),
    default=F("intervention_count"),
)
SUMMED = (
    *("page_count", "recall_count", TURNS_WITH_REMINDERS_ON, "reminder_count"),
    *("call_count", "call_tokens", "call_latency_ms"),
)


class EngineTotals(NamedTuple):
    engine: str
    origin: str
    runs: int
    pages: int
    recalls: int
    turns: int
    reminders: int
    calls: int
    tokens: int
    latency_ms: int

    def bar(self, value: float, detail: str, series: str = "") -> Bar:
        filters = {"memory_engine": self.engine, "memory_origin": self.origin}
        name = (
            f"{ORIGIN_NAMES.get(self.origin, self.origin.capitalize())}: {self.engine}"
            if self.engine
            else "Recorded in the log"
        )
        return Bar(name, value, self.runs, filters, series, detail)


def panels(scope: DashboardScope) -> list[Panel]:
    engines = _engine_totals(scope)
    rates = [
        e.bar(100 * e.reminders / e.turns, f"({e.reminders:,} in {counted(e.turns, 'turn')})")
        for e in engines
        if e.turns
    ]
    paging = [
        e.bar(count / e.runs, f"({count:,} in all)", series)
        for e in engines
        if e.pages or e.recalls
        for series, count in (("Pages", e.pages), ("Recalls", e.recalls))
    ]
    calling = [engine for engine in engines if engine.calls]
    tokens = [e.bar(e.tokens / e.runs, f"({e.tokens:,} in all)") for e in calling]
    waits = [e.bar(e.latency_ms / e.calls, f"ms, over {e.calls:,} calls") for e in calling]
    return [
        Panel(
            "Pages and recalls per run",
            paging,
            NEWEST,
            unit="mean",
            stacked=False,
            series=("Pages", "Recalls"),
        ),
        _ratings(scope),
        Panel(
            "Reminders per 100 turns",
            rates,
            f"{NEWEST} A replay cannot tell whether they would have helped.",
            unit="mean",
        ),
        _verdicts(scope),
        Panel("Memory's model tokens per run", tokens, f"{NEWEST} {CACHED}", unit="mean"),
        Panel("Memory's latency per call", waits, "In milliseconds.", unit="mean"),
    ]


def _engine_totals(scope: DashboardScope) -> list[EngineTotals]:
    alike = {name: OuterRef(name) for name in ("run", "engine", "origin")}
    newer = Replay.objects.filter(**alike, complete=True, pk__gt=OuterRef("pk"))
    replays = scope.within(scope.filter.replays.filter(run__project=scope.project))
    totals = replays.exclude(Exists(newer)).values_list("engine", "origin")
    sums = {f"sum_{index}": Sum(summed) for index, summed in enumerate(SUMMED)}
    return sorted(map(EngineTotals._make, totals.annotate(Count("pk"), **sums)))


def _ratings(scope: DashboardScope) -> Panel:
    means = {name: Avg(Cast(KT(f"body__{name}"), IntegerField())) for name in CRITERIA}
    rows: Any = scope.within(scope.filter.ratings).values("event__engine", "origin")
    bars = (
        Bar(
            f"{ORIGINS[row['origin']]}: {row['event__engine'] or 'recorded in the log'}",
            row[name],
            row["runs"],
            {"rating_engine": row["event__engine"], "rating_origin": row["origin"]},
            name.capitalize(),
            f"over {counted(row['ratings'], 'rating')}",
        )
        for row in rows.annotate(runs=Count("run", distinct=True), ratings=Count("pk"), **means)
        for name in CRITERIA
    )
    return Panel(
        "Recall ratings by engine",
        commonest_first(bars),
        "The mean, from 0 to 10, by who rated and which engine recalled. An adjudicator's rating "
        "stands for those that it settled.",
        unit="mean",
        most=10,
        stacked=False,
        series=[name.capitalize() for name in CRITERIA],
    )


def _verdicts(scope: DashboardScope) -> Panel:
    counts = scope.within(scope.filter.reminder_verdicts).aggregate(
        **{name: Count("pk", filter=is_so) for name, is_so in REMINDER_VERDICTS.items()},
        **{
            f"{name}_runs": Count("run", distinct=True, filter=is_so)
            for name, is_so in REMINDER_VERDICTS.items()
        },
    )
    bars = [
        Bar(name.capitalize(), counts[name], counts[f"{name}_runs"], {"reminder": name})
        for name in REMINDER_VERDICTS
    ]
    return Panel(
        "Verdicts on reminders",
        bars if any(counts.values()) else [],
        "People's verdicts. A missed reminder is a silence that should have been one.",
    )
