"""The causes in figures, for the page, the API and the report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Count, Q, QuerySet
from msgspec import Struct

from annotation.causes.grouping import Cause, CauseMember, by_size, grouping_for
from annotation.labels.categories import category_titles
from annotation.models import CauseSource
from memory.findings import DETECTORS
from memory.grades.grade import group_title
from memory.store.batches import batch_names
from memory.store.id_lists import as_subquery
from memory.store.models import Batch, Project, Run, StoredFinding, StoredReason, StoredTurn
from memory.store.models.run import TURN_BITS
from memory.text.prose import counted, listed

BATCHES_SHOWN = 6
COMMON = 1 / 3
"""The least share of a cause's runs in which a trait is worth telling."""
_SORTERS = {
    CauseSource.GRADE: "the grader's reason",
    CauseSource.LIKENESS: "similar notes",
    CauseSource.MODEL: "model",
    CauseSource.PERSON: "reviewer",
}


class BatchTotal(Struct):
    name: str
    graded: int
    failures: int


class BatchShare(Struct):
    name: str
    runs: int
    share: float | None
    """Of the batch's failures."""


class CauseFigures(Struct):
    key: str
    name: str
    description: str
    described_by: str
    source: str
    named_by: str
    runs: list[int]
    share: float
    tasks: int
    confirmed: int
    sorted_by: str
    batches: list[BatchShare]

    @property
    def source_title(self) -> str:
        return "similar notes" if self.source == CauseSource.LIKENESS else self.source

    @property
    def grouping(self) -> str:
        """Who sorted its failures is told only where that is not who named it."""
        is_plain = self.sorted_by.removeprefix(f"{len(self.runs):,} by ") in self.named_by
        return f"{self.named_by}." + ("" if is_plain else f" Failures placed: {self.sorted_by}.")


class Trait(NamedTuple):
    speaker: str
    text: str


class CauseSummary:
    """The project's causes, narrowed to `runs`, which have passed the access check."""

    def __init__(self, user: User, project: Project, runs: QuerySet[Run]) -> None:
        self.project, self.runs = project, runs
        self.grouping = grouping_for(user, project)
        self.causes, failed = self.grouping.causes, runs.filter(outcome="failure", invalid="")
        if failed.count() != sum(len(cause.members) for cause in self.causes):
            wanted = set(failed.values_list("pk", flat=True))
            self.causes = by_size(_narrowed(cause, wanted) for cause in self.causes)
        self.failures = sum(len(cause.members) for cause in self.causes)
        self.confirmed = sum(m.is_confirmed for cause in self.causes for m in cause.members)

    @cached_property
    def totals(self) -> dict[str, int]:
        return self.runs.aggregate(
            runs=Count("pk"),
            passed=Count("pk", filter=Q(outcome="success")),
            ungraded=Count("pk", filter=Q(outcome="unknown", invalid="")),
            not_valid=Count("pk", filter=~Q(invalid="")),
        )

    @cached_property
    def batches(self) -> list[BatchTotal]:
        """Oldest first."""
        passed = dict(self._links("success").values_list("batch").annotate(Count("pk")))
        totals = (
            BatchTotal(name, passed.get(pk, 0) + failed, failed)
            for pk, name in batch_names(self.project).items()
            for failed in [len(self._failures_in[name])]
        )
        return [total for total in totals if total.graded]

    @property
    def compared_batches(self) -> list[BatchTotal]:
        return self.batches[-BATCHES_SHOWN:] if self.batches[1:] else []

    def figures(self, cause: Cause, batches: Iterable[BatchTotal]) -> CauseFigures:
        runs, members = cause.runs, cause.members
        return CauseFigures(
            cause.key,
            cause.name,
            cause.row.description,
            cause.row.described_by,
            cause.row.source,
            cause.named_by,
            runs,
            len(runs) / self.failures,
            len({member.failure.task for member in members}),
            sum(member.is_confirmed for member in members),
            _sorted_by(members),
            [
                BatchShare(batch.name, count, count / batch.failures if batch.failures else None)
                for batch in batches
                for count in [len(self._failures_in[batch.name].intersection(runs))]
            ],
        )

    def traits(self, cause: Cause) -> list[Trait]:
        """What the cause's runs have in common. Each is a count, and nothing is inferred."""
        runs = Run.objects.filter(pk__in=as_subquery(cause.runs))
        found = (*_of_grades(cause, runs), *self._of_turns(cause, runs), *self._of_notes(cause))
        return list(found) if cause.members[1:] else []

    def _of_turns(self, cause: Cause, runs: QuerySet[Run]) -> Iterator[Trait]:
        size = len(cause.members)
        keys = (pk << TURN_BITS | last for pk, last in runs.values_list("pk", "turn_count"))
        endings = StoredTurn.objects.filter(pk__in=as_subquery(keys)).exclude(tool="")
        # How a run ended explains only what it left undone.
        undone = [m for m in cause.members if m.failure.reason and m.failure.reason.expected_call]
        tools = Counter(endings.values_list("tool", flat=True)) if undone else {}
        if text := _counts(tools, size, COMMON):
            yield Trait("Log", f"The run ended on a call: {text}.")
        findings = StoredFinding.objects.filter(run__in=runs).values_list("kind", "run").distinct()
        kinds = Counter(DETECTORS[kind].title for kind, _ in findings if kind in DETECTORS)
        if text := _counts(kinds, size, COMMON):
            yield Trait("Rules", f"Findings: {text}.")
        tasks = {member.failure.task for member in cause.members}
        if never := len(tasks & self._never_passed):
            of_them = f"{never:,} of its {counted(len(tasks), 'task')}"
            yield Trait("Grader", f"Every attempt failed at {of_them}.")

    def _of_notes(self, cause: Cause) -> Iterator[Trait]:
        notes = [member.failure.notes[0] for member in cause.members if member.failure.notes]
        titles = category_titles(self.project)
        for origin, speaker in (
            ("person", "Reviewers"),
            ("model", "Model"),
            ("import", "Imported"),
        ):
            bodies = [note.body for note in notes if note.origin == origin]
            keys = filter(None, (body.get("category") for body in bodies))
            if text := _counts(Counter(titles.get(key, key) for key in keys), len(bodies), COMMON):
                yield Trait(speaker, f"Category: {text}.")

    def _links(self, outcome: str) -> QuerySet:
        runs = self.runs.filter(outcome=outcome)
        return Batch.runs.through.objects.filter(run__in=runs.values("pk"))

    @cached_property
    def _failures_in(self) -> dict[str, set[int]]:
        """By the batch's name."""
        failures = defaultdict(set)
        for batch, run in self._links("failure").values_list("batch", "run"):
            failures[batch].add(run)
        return {name: failures[pk] for pk, name in batch_names(self.project).items()}

    @cached_property
    def _never_passed(self) -> set[str]:
        """Of tasks with several attempts, in the whole project."""
        tasks = self.project.runs.exclude(outcome="unknown").values("task_key")
        tasks = tasks.annotate(tried=Count("pk"), passed=Count("pk", filter=Q(outcome="success")))
        return set(tasks.filter(tried__gt=1, passed=0).values_list("task_key", flat=True))


def _sorted_by(members: Iterable[CauseMember]) -> str:
    counts = Counter(map(attrgetter("source", "credit"), members)).most_common()
    return listed(
        [
            f"{count:,} by {_SORTERS[CauseSource(source)]} {credit}".strip()
            for (source, credit), count in counts
        ]
    )


def _narrowed(cause: Cause, runs: set[int]) -> Cause:
    """It keeps the name that all of its runs give it."""
    narrowed = replace(cause, members=[m for m in cause.members if m.failure.run in runs])
    narrowed.name, narrowed.typical = cause.name, cause.typical
    return narrowed


def _of_grades(cause: Cause, runs: QuerySet[Run]) -> Iterator[Trait]:
    size = len(cause.members)
    reasons = [member.failure.reason for member in cause.members if member.failure.reason]
    arguments = Counter(
        name
        for reason in reasons
        for name in {str(d.path[0]) for d in reason.differences if d.path}
    )
    if text := _counts(arguments, size, 0):
        yield Trait("Grader", f"Wrong arguments: {text}.")
    if refused := sum(r.kind == "missing_call" and r.turn is not None for r in reasons):
        yield Trait("Grader", f"The agent tried, and the tool refused, in {refused:,} of {size:,}.")
    if tests := [r for r in reasons if r.kind in ("failed_test", "broken_test")]:
        seen = f"{sum(reason.turn is not None for reason in tests):,} of {len(tests):,}"
        yield Trait("Log", f"The agent was shown the failing test's name in {seen} runs.")
    stored = StoredReason.objects.filter(run__in=runs).values_list("group", "run").distinct()
    groups = Counter(group_title(group) for group, _ in stored)
    if cause.row.source == CauseSource.GRADE and len({reason.group for reason in reasons}) == 1:
        del groups[group_title(reasons[0].group)]
        if text := _counts(groups, size, COMMON):
            yield Trait("Grader", f"Also: {text}.")
    elif text := _counts(groups, size, 0):
        yield Trait("Grader", f"Reasons: {text}.")


def _counts(counts: Mapping[str, int], size: int, least_share: float) -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:4]
    least = max(least_share * size, 2)
    return "; ".join(f"{name} ({count:,} of {size:,})" for name, count in ranked if count >= least)
