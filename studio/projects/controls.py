"""The controls above the run list. To add a menu, write a function and list it in `SELECTS`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db.models import Count, QuerySet, Sum

from annotation.questions.access import questions_of
from annotation.questions.editing import UNANSWERED
from annotation.selection.filters import RunFilter, menu_of
from annotation.selection.listing import Listing
from memory.grades.grade import group_title
from memory.store.batches import NO_BATCH, batch_names, has_unbatched_runs
from memory.store.compiled import compiled_once
from memory.store.grades import count_reasons, failure_reasons
from memory.store.metadata import COSTS, UNITS_PER_SECOND
from memory.store.models import MetadataValue, Project, Run
from memory.store.request_cache import once_per_request
from memory.text.prose import excerpt

TABS = {
    "failure": ("Failed", {"outcome": "failure"}),
    "success": ("Succeeded", {"outcome": "success"}),
    "unknown": ("Unknown", {"outcome": "unknown", "invalid": "false"}),
    "invalid": ("Invalid", {"invalid": "true"}),
}
CHOICES_OFFERED = 50
FACETS_OFFERED = 30
QUESTIONS_OFFERED = 2
VALUES_OFFERED = 12


class ProjectTotals(NamedTuple):
    standings: Counter[str]
    tool_calls: int


class Tab(NamedTuple):
    title: str
    runs: int
    query: str
    is_current: bool


class Select(NamedTuple):
    name: str
    label: str
    choices: list[tuple[str, str]]
    value: str = ""


class Facet(NamedTuple):
    """One metadata field, with its commonest values and their counts among the listed runs."""

    name: str
    values: list[tuple[str, int]]
    more: int


@once_per_request
def totals_of(project: Project) -> ProjectTotals:
    rows = _by_outcome(project.pk)
    counts = {outcome: count for outcome, count, _ in rows}
    return ProjectTotals(_standings(project.runs.all(), counts), sum(row[2] for row in rows))


@compiled_once
def _by_outcome(project: int) -> QuerySet[Run, Any]:
    outcomes = Run.objects.filter(project=project).values_list("outcome")
    return outcomes.annotate(Count("pk"), Sum("tool_call_count"))


def _standings(runs: QuerySet[Run], by_outcome: Mapping[str, int]) -> Counter[str]:
    """With the invalid runs apart from the other unknown ones."""
    counts = Counter(by_outcome)
    if counts["unknown"]:
        counts["invalid"] = runs.filter(outcome="unknown").exclude(invalid="").count()
        counts["unknown"] -= counts["invalid"]
    return +counts


def outcome_tabs(project: Project, listing: Listing, totals: Mapping[str, int]) -> list[Tab]:
    """A tab keeps all the other filters, and counts the runs that it would list."""
    own = {name: v for name, v in listing.chosen.items() if name in ("outcome", "invalid")}
    others = {name: value for name, value in listing.chosen.items() if name not in own}
    counts = totals
    if others:
        runs = (RunFilter(listing.filter.user, others, project) if own else listing.filter).qs
        counts = _standings(runs, dict(runs.values_list("outcome").annotate(Count("pk"))))
    kept = others | ({"sort": listing.sort} if listing.sort else {})
    tabs = [Tab("All", sum(counts.values()), urlencode(kept), not own)]
    for standing, (title, wanted) in TABS.items():
        if standing in totals:
            query = wanted if "invalid" in totals else {"outcome": standing}
            tabs.append(Tab(title, counts.get(standing, 0), urlencode(query | kept), own == query))
    return tabs


def _batches(project: Project, listing: Listing) -> Iterator[Select]:
    names = list(batch_names(project).values())[::-1][:CHOICES_OFFERED]
    choices = [(name, name) for name in names]
    if names and has_unbatched_runs(project):
        choices.append((NO_BATCH, "In no batch"))
    yield Select("batch", "Batch", [("", "All batches"), *(choices if choices[1:] else [])])


def _causes(project: Project, listing: Listing) -> Iterator[Select]:
    largest = grouping.causes[:CHOICES_OFFERED] if (grouping := listing.causes) else []
    choices = [(cause.key, cause.name[:60]) for cause in largest]
    yield Select("cause", "Cause", [("", "Any cause or none"), *choices])


def _reasons(project: Project, listing: Listing) -> Iterator[Select]:
    counts = Counter(dict(failure_reasons(project)))
    if totals_of(project).standings.keys() & {"unknown", "invalid"}:
        counts.update(dict(count_reasons(project.runs.filter(outcome="unknown"))))
    choices = [(key, group_title(key)[:80]) for key, _ in counts.most_common(CHOICES_OFFERED)]
    yield Select("reason", "Reason", [("", "Any reason or none"), *choices])


def _fixed_choices(project: Project, listing: Listing) -> Iterator[Select]:
    for name in ("review", "finding"):
        yield Select(name, *menu_of(name))


def _answers(project: Project, listing: Listing) -> Iterator[Select]:
    for question in [one for one in questions_of(project) if one.kind != "number"][
        :QUESTIONS_OFFERED
    ]:
        heading = excerpt(str(question), 32)
        values = {"": "Any", **{v: v for v in question.values}, UNANSWERED: "Unanswered"}
        choices = [(value, f"{title}: {heading}") for value, title in values.items()]
        yield Select(f"answer.{question.pk}", str(question), choices)


SELECTS = (_batches, _causes, _reasons, _fixed_choices, _answers)


def filter_selects(project: Project, listing: Listing) -> list[Select]:
    """Those that leave something to choose. Each offers the value that the address gives it."""
    found = []
    for select in (select for selects in SELECTS for select in selects(project, listing)):
        value = listing.chosen.get(select.name, "")
        if value not in dict(select.choices):
            select.choices.append((value, listing.filter.in_words(select.name)))
        if select.choices[1:]:
            found.append(select._replace(value=value))
    return found


def metadata_facets(listing: Listing) -> list[Facet]:
    """Fields that divide the runs into a few groups come first."""
    listed = MetadataValue.objects.filter(run__in=listing.filter.qs.values("pk"))
    listed = listed.exclude(name__in=[*COSTS, *UNITS_PER_SECOND])
    by_name = defaultdict(list)
    counts = listed.values_list("name", "value").annotate(runs=Count("run", distinct=True))
    for name, value, runs in counts.order_by("-runs", "value"):
        by_name[name].append((value, runs))
    names = sorted(by_name, key=lambda name: (not 1 < len(by_name[name]) <= VALUES_OFFERED, name))
    return [
        Facet(name, by_name[name][:VALUES_OFFERED], len(by_name[name][VALUES_OFFERED:]))
        for name in names[:FACETS_OFFERED]
    ]
