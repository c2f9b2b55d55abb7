"""Is memory this agent's problem? From what really happened and what reviewers marked, never from
a replay."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any, Literal, NamedTuple, get_args

from django.db.models import F, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.fields.json import KT

from annotation.labels.categories import category_titles
from annotation.models import Label
from memory.events import Compaction, Forgetting
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Run, StoredEvent, StoredFinding
from memory.text.prose import counted
from studio.pivot_tests.results import TotalsTable

NEEDED_AGAIN = ("own_file", "needed_again")
"""The findings that show a real loss, the most telling first."""
MEMORY_CATEGORIES = get_args(Forgetting)
OTHER_CATEGORIES = ("framing", "plan", "not_memory")
DISTANCES = {"The turn before": 1, "2 to 5 turns": 5, "6 to 20 turns": 20, "More than 20": None}
LEAST_PIVOTS = 5
"""Fewer say too little to change the answer."""
FEW, MOST = 0.1, 0.5
LISTED = 10


class Share(NamedTuple):
    title: str
    part: int
    total: int
    key: str = ""

    @property
    def fraction(self) -> float:
        return self.part / self.total if self.total else 0.0


class MemoryVerdict(NamedTuple):
    verdict: Literal["yes", "partly", "no", "unknown"]
    headline: str
    reason: str


@dataclass
class Losses:
    """Counts of runs."""

    runs: int
    lost: int
    unknown: int
    """Those of the lost whose logs do not tell what was dropped."""
    unchecked: int
    """Those of the lost whose findings have yet to be worked out."""
    needed: int
    examples: list[StoredFinding]


@dataclass
class MarkedPivots:
    count: int
    categories: list[Share]
    by_memory: Share
    """Of the pivots whose category says whether memory was the cause."""
    distances: list[Share]
    median_distance: int | None
    evidence_dropped: Share


def losses(runs: QuerySet[Run]) -> Losses:
    lost_ids = as_subquery(
        _cuts(runs.values("pk")).values_list("replay__run", flat=True).distinct()
    )
    cuts, lost = _cuts(lost_ids), Run.objects.filter(pk__in=lost_ids)
    compactions = cuts.filter(kind="compaction").values_list("replay__run", "event")
    findings = StoredFinding.objects.filter(run__in=lost.values("pk"), kind__in=NEEDED_AGAIN)
    examples: dict[int, StoredFinding] = {}
    for kind in NEEDED_AGAIN:
        for row in findings.filter(kind=kind).select_related("run").order_by("pk")[: LISTED * 5]:
            examples.setdefault(row.run_id, row)
    return Losses(
        runs=runs.count(),
        lost=lost.count(),
        unknown=len({run for run, event in compactions.iterator() if not event.known}),
        unchecked=lost.filter(findings_cover__lt=F("message_count")).count(),
        needed=findings.values("run").distinct().count(),
        examples=list(examples.values())[:LISTED],
    )


def marked_pivots(project: Project, labels: QuerySet[Label]) -> MarkedPivots:
    """`labels` are standing pivots. Reviewers who say the same of one turn count once."""
    columns = ("run", "turn", KT("body__category"), KT("body__evidence_turn"))
    rows = set(labels.values_list(*columns))
    titles = category_titles(project)
    named = Counter(key for _, _, key in {row[:3] for row in rows} if key)
    by_memory = sum(named[key] for key in MEMORY_CATEGORIES)
    classed = by_memory + sum(named[key] for key in OTHER_CATEGORIES)
    cited = {(run, turn, int(cite)) for run, turn, _, cite in rows if str(cite).isdigit()}
    distances = [turn - cite for _, turn, cite in cited]
    spans = Counter(map(_distance_title, distances))
    cuts = defaultdict(list)
    for run, event in _cuts(labels.values("run")).values_list("replay__run", "event"):
        cuts[run].append(event)
    dropped = sum(any(_took(e, cite, turn) for e in cuts[run]) for run, turn, cite in cited)
    return MarkedPivots(
        count=len({row[:2] for row in rows}),
        categories=[
            Share(titles.get(key, key), count, named.total(), key)
            for key, count in sorted(named.items(), key=lambda item: (-item[1], item[0]))
        ],
        by_memory=Share("", by_memory, classed),
        distances=[Share(title, spans[title], len(cited)) for title in DISTANCES] if cited else [],
        median_distance=median_low(distances) if distances else None,
        evidence_dropped=Share("", dropped, len(cited)),
    )


def answer(losses: Losses, pivots: MarkedPivots) -> MemoryVerdict:
    if not losses.runs:
        return MemoryVerdict("unknown", "Not known", "There is no failed or ungraded run here.")
    runs = counted(losses.runs, "failed or ungraded run")
    needed = losses.needed / losses.runs
    enough = pivots.by_memory.total >= LEAST_PIVOTS
    forgot = pivots.by_memory.fraction if enough else 0.0
    if losses.needed:
        reason = f"In {losses.needed:,} of {runs}, the agent lost context and needed it again."
    elif losses.lost:
        reason = f"{losses.lost:,} of {runs} lost context, and none is seen to need it again."
    else:
        reason = f"The logs of {runs} show no context lost."
    if enough:
        marked = f"{pivots.by_memory.part:,} of {pivots.by_memory.total:,} pivots"
        reason += f" Reviewers put {marked} down to forgetting."
    if enough and forgot < FEW and needed >= FEW:
        return MemoryVerdict("partly", "It forgets, but that is seldom why it fails", reason)
    if needed >= MOST or (forgot >= MOST and pivots.evidence_dropped.fraction >= MOST):
        return MemoryVerdict("yes", "Yes, probably", reason)
    if forgot >= MOST:
        advice = " A reminder may help where a longer context would not."
        return MemoryVerdict("partly", "Partly: it overlooks what it was told", reason + advice)
    if needed >= FEW or forgot >= 2 * FEW:
        return MemoryVerdict("partly", "In some runs", reason)
    if max(losses.unknown, losses.unchecked) / losses.runs >= FEW:
        return MemoryVerdict("unknown", "Not known", reason)
    return MemoryVerdict("no", "Seldom" if losses.needed else "No", reason)


def with_tests(found: MemoryVerdict, totals: Sequence[TotalsTable]) -> MemoryVerdict:
    """Adds what the pivot tests of the most tested model show. Drafts do not count."""
    wholes = (table.whole for table in totals if table.whole and not table.are_drafts)
    total = max(wholes, key=lambda whole: whole.pivots, default=None)
    if total is None or total.pivots < LEAST_PIVOTS:
        return found
    reason = f"{found.reason} A reminder helped at {total.helped:,} of {total.pivots:,} pivots."
    gain = total.with_reminder.mean - total.without_reminder.mean
    if found.verdict in ("no", "unknown") and gain >= 2 * FEW:
        return MemoryVerdict("partly", "Partly: it does better when reminded", reason)
    return found._replace(reason=reason)


def _cuts(run_ids: QuerySet[Any, Any] | RawSQL) -> QuerySet[StoredEvent]:
    """What really took turns out of a context: compactions, and a live memory's pages."""
    return StoredEvent.objects.filter(
        replay__run__in=run_ids,
        replay__origin="recorded",
        origin="recorded",
        kind__in=("compaction", "page"),
    )


def _took(cut: Any, evidence: int, pivot: int) -> bool:
    is_known = not isinstance(cut, Compaction) or cut.known
    return is_known and cut.turn <= pivot and max(cut.first_turn, 1) <= evidence <= cut.last_turn


def _distance_title(distance: int) -> str:
    return next(title for title, most in DISTANCES.items() if most is None or distance <= most)
