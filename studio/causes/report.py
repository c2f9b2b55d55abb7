"""The causes, written up for people who have no Cuebook."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain

import msgspec
from django.contrib.auth.models import User
from django.utils import timezone
from msgspec import Struct

from annotation.causes.failures import FailedRun
from annotation.causes.grouping import Cause, CauseMember
from annotation.selection.listing import Listing
from memory.grades.grade import group_title
from memory.scrubbing.scrubber import Scrubber, strings_in
from memory.store.grades import reasons_of
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Run
from memory.store.rewriting import without_earlier_readings
from memory.store.turns import load_turns
from memory.text.prose import counted, excerpt, listed
from studio.causes.examples import CauseExample, Line, best_members, examples_of
from studio.causes.summary import BatchTotal, CauseFigures, CauseSummary
from studio.demo.review import is_demo

WRITTEN_UP = 25
"""Smaller causes than these have only their line in the table."""
TASKS_NAMED = 30


class Section(Struct):
    cause: CauseFigures
    traits: list[Line]
    tasks: str
    examples: list[CauseExample]


class InvalidRuns(Struct):
    why: str
    count: int
    tasks: str


class CauseReport(Struct):
    project: str
    day: date
    scope: list[str]
    overview: list[str]
    batches: list[BatchTotal]
    causes: list[CauseFigures]
    sections: list[Section]
    invalid: list[InvalidRuns]

    @property
    def largest_share(self) -> float:
        return max((cause.share for cause in self.causes), default=1)


def build_report(user: User, project: Project, listing: Listing) -> CauseReport:
    """Scrubbed of credentials and e-mail addresses, as an export is."""
    summary = CauseSummary(user, project, listing.filter.qs)
    figures = [summary.figures(cause, summary.compared_batches) for cause in summary.causes]
    chosen = {cause: _examples(cause) for cause in summary.causes[:WRITTEN_UP]}
    quoted = [member.failure for members in chosen.values() for member in members]
    scrubber = Scrubber()
    scrubber.search(_texts([*quoted, *filter(None, (c.typical for c in summary.causes))]))
    examples = examples_of(list(chain.from_iterable(chosen.values())), scrubber.clean)
    sections = [
        Section(
            its_figures,
            [Line(*trait) for trait in summary.traits(cause)],
            _tasks(project.runs.filter(pk__in=as_subquery(cause.runs)).order_by("pk")),
            [one for one in examples if one.run in {member.failure.run for member in members}],
        )
        for (cause, members), its_figures in zip(chosen.items(), figures, strict=False)
    ]
    report = CauseReport(
        project.name,
        timezone.now().date(),
        list(_scope(summary, listing)),
        list(_overview(summary)),
        summary.compared_batches,
        figures,
        sections,
        _invalid(summary),
    )
    plain = msgspec.to_builtins(report)
    scrubber.search(strings_in(plain))
    return msgspec.convert(scrubber.clean(plain), CauseReport)


def _examples(cause: Cause) -> list[CauseMember]:
    size = len(cause.members)
    return best_members(cause, 3 if size >= 10 else 2 if size >= 4 else 1)


def _texts(failures: list[FailedRun]) -> Iterator[str]:
    """All of each run: a password is known by words that the report may not quote."""
    for run in Run.objects.filter(pk__in=as_subquery(failure.run for failure in failures)):
        yield from (turn.text for turn in load_turns(run))
        yield from strings_in([run.details.values.answer_key, msgspec.to_builtins(reasons_of(run))])
    yield from strings_in([note.body for failure in failures for note in failure.notes])


def _scope(summary: CauseSummary, listing: Listing) -> Iterator[str]:
    pairs = summary.runs.values_list("agent", "model").distinct().order_by("agent", "model")
    if agents := [name for pair in pairs[:6] if (name := " with ".join(filter(None, pair)))]:
        yield f"Agent: {', '.join(agents[:5])}{' and others' if agents[5:] else ''}"
    if len(summary.batches) == 1 and "batch" not in listing.chosen:
        yield f"Batch: {summary.batches[0].name}"
    yield from (f"{title}: {value}" for title, value, _ in listing.chips(besides=()))
    if summary.project.synthetic:
        yield "Synthetic runs"
    if is_demo(summary.project):
        yield "A script stands in for the model"


def _overview(summary: CauseSummary) -> Iterator[str]:
    totals, failures, causes = summary.totals, summary.failures, summary.causes
    graded = failures + totals["passed"]
    if graded:
        yield f"{failures:,} of {counted(graded, 'graded run')} failed ({failures / graded:.0%})."
    else:
        yield "No run here has a grade."
    if len(causes) > 3:
        top = sum(len(cause.members) for cause in causes[:3])
        yield f"The three largest of {len(causes)} causes hold {top / failures:.0%} of them."
    reasons = (m.failure.reason for cause in causes for m in cause.members)
    kinds = Counter(group_title(reason.kind).lower() for reason in reasons if reason)
    if 1 < len(kinds) < len(causes):
        commonest = [f"{kind} ({count:,})" for kind, count in kinds.most_common(4)]
        yield f"By the grader, counting each failure once: {'; '.join(commonest)}."
    if failures:
        drafted = sum(
            not member.is_confirmed and any(n.origin == "model" for n in member.failure.notes)
            for cause in causes
            for member in cause.members
        )
        if summary.confirmed:
            yield f"A person has confirmed {counted(summary.confirmed, 'failure')}."
        else:
            yield "No person has confirmed the cause of any failure yet."
        if drafted:
            yield f"For {counted(drafted, 'failure')}, the diagnosis is a model's, and unchecked."
        if not any(c.row.name or m.failure.notes for c in causes for m in c.members):
            yield "These causes come from the grader: they say what went wrong, and not yet why."
    apart = {"invalid run": totals["not_valid"], "ungraded run": totals["ungraded"]}
    if counts := [counted(count, noun) for noun, count in apart.items() if count]:
        yield f"Left out of every figure: {listed(counts)}."
    if summary.grouping.is_blind:
        yield "This was written during a blind review, without the labels and edits that it hides."


def _invalid(summary: CauseSummary) -> list[InvalidRuns]:
    groups = defaultdict(list)
    for run in without_earlier_readings(summary.runs).exclude(invalid="").order_by("pk"):
        groups[run.invalid.partition(": ")[0]].append(run)
    return [
        InvalidRuns(runs[0].invalid, len(runs), _tasks(runs))
        for runs in sorted(groups.values(), key=len, reverse=True)[:WRITTEN_UP]
    ]


def _tasks(runs: Iterable[Run]) -> str:
    """Such as `28 (4 runs), 15`."""
    counts = Counter(run.task_id or f"run {run.pk}" for run in runs)
    ranked = [task for task, _ in counts.most_common()]
    named = [
        excerpt(task) + (f" ({counts[task]:,} runs)" if counts[task] > 1 else "")
        for task in ranked[:TASKS_NAMED]
    ]
    more = len(ranked[TASKS_NAMED:])
    return ", ".join(named) + (f" and {more:,} more" if more else "")
