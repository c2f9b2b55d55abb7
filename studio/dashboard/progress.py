"""How far review has come, over the runs and in each queue."""

from collections import Counter

from django.db.models import Count, Sum

from annotation.models import Item
from annotation.queues.progress import GIVEN, WANTED
from studio.dashboard.bars import OUTCOMES, Bar, Panel, with_outcome
from studio.dashboard.scope import DashboardScope

STATES = {"any": "Reviewed", "none": "Not reviewed"}


def reviewed_runs(scope: DashboardScope) -> Counter[str]:
    """By outcome, the runs in which a person marked a pivot or said that there is none."""
    verdicts = scope.within(scope.filter.verdicts.filter(origin="person", run__invalid=""))
    return Counter(dict(verdicts.values_list("run__outcome").annotate(Count("run", distinct=True))))


def panels(scope: DashboardScope, runs: Counter[str], reviewed: Counter[str]) -> list[Panel]:
    # Under a review filter of one's own, the runs are all on one side already.
    own = scope.listing.chosen.get("review") == "mine"
    bars = [
        Bar(OUTCOMES[outcome], count, count, filters, STATES[state])
        for outcome in ("failure", "unknown", "success")
        for state, count in (("any", reviewed[outcome]), ("none", (runs - reviewed)[outcome]))
        for filters in [{**with_outcome(outcome), "review": "mine" if own else state}]
        if count
    ]
    note = "Runs in which a person marked a pivot, or said that there is none."
    return [Panel("Runs reviewed", bars, note, series=[*STATES.values()]), _queues(scope)]


def _queues(scope: DashboardScope) -> Panel:
    items = scope.within(Item.objects.filter(queue__project=scope.project, queue__closed=False))
    totals = items.values_list("queue", "queue__name").annotate(
        given=Sum(GIVEN), wanted=Sum(WANTED), runs=Count("run", distinct=True)
    )
    bars = [
        Bar(f"{name} ({given:,}/{asked:,})", given / asked, runs, {"queue": queue})
        for queue, name, given, asked, runs in totals.order_by("-queue")
    ]
    return Panel(
        "Progress of open queues",
        bars,
        "Reviews submitted, of those wanted.",
        unit="share",
        most=1,
    )
