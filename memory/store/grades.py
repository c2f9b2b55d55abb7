"""Keeping a run's grade: taking it from a log, and storing its reasons."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from msgspec.structs import replace

from memory.grades.grade import Grade, Reason, group_title
from memory.grades.graders import reasons_for, tool_effects
from memory.store.compiled import compiled_once
from memory.store.models import Project, Run, StoredReason
from memory.store.request_cache import once_per_request
from memory.store.transcripts import transcript_of
from memory.store.turns import load_turns
from memory.store.versions import version_of
from memory.text.effects import ToolEffects
from memory.transcript import Outcome, Transcript


class ReasonCount(NamedTuple):
    group: str
    runs: int

    @property
    def title(self) -> str:
        return group_title(self.group)


def reasons_version() -> int:
    return version_of("memory.grades", "memory.text")


def grade_of(run: Run) -> Grade:
    """Writes nothing."""
    submission = run.details.values.submission
    if not submission and run.turn_count:
        submission = load_turns(run, run.turn_count)[0].messages[0].content
    outcome = cast(Outcome, run.outcome)
    return Grade(outcome, run.scores, run.invalid, tuple(reasons_of(run)), submission)


@once_per_request
def reasons_of(run: Run) -> list[Reason]:
    """The stored reasons or, until a refresh has reached the run, the same worked out here."""
    if run.reasons_version != reasons_version():
        return _work_out(run)
    return list(run.reasons.order_by("pk").values_list("reason", flat=True))


def effects_of(run: Run) -> ToolEffects:
    details = run.details.values
    return tool_effects(details.tools, details.answer_key, run.project.grading.tools)


def has_reason(wanted: str) -> Exists:
    """A condition on runs. `wanted` is a group, a kind, or a kind, a colon and a subject."""
    kind, _, subject = wanted.partition(":")
    reasons = StoredReason.objects.filter(run=OuterRef("pk"), kind=kind)
    return Exists(reasons.filter(Q(subject=subject) | Q(group=wanted)) if subject else reasons)


def count_reasons(runs: QuerySet[Run]) -> list[ReasonCount]:
    """How many of these runs have each group of reasons, the commonest first."""
    return list(map(ReasonCount._make, _counts(runs)))


@once_per_request
def failure_reasons(project: Project) -> list[ReasonCount]:
    return list(map(ReasonCount._make, _counts_of_failures(project.pk)))


def _counts(runs: QuerySet[Run]) -> QuerySet[StoredReason, Any]:
    groups = StoredReason.objects.filter(run__in=runs.values("pk")).values_list("group")
    return groups.annotate(runs=Count("run", distinct=True)).order_by("-runs", "group")


@compiled_once
def _counts_of_failures(project: int) -> QuerySet[StoredReason, Any]:
    return _counts(Run.objects.filter(project=project, outcome="failure"))


@transaction.atomic
def store_reasons(run: Run) -> None:
    # Locked and read afresh, so that a correction made meanwhile is not undone.
    now = Run.objects.select_for_update(of=["self"]).select_related("project").get(pk=run.pk)
    run.reasons.all().delete()
    StoredReason.objects.bulk_create(_rows(run, _work_out(now)))
    run.reasons_version = reasons_version()
    run.save(update_fields=["reasons_version"])


def store_first_reasons(new: Sequence[tuple[Run, Transcript]]) -> None:
    """For runs that were just inserted, from the transcripts that are still at hand."""
    StoredReason.objects.bulk_create(
        row
        for run, transcript in new
        for row in _rows(
            run, reasons_for(replace(transcript, outcome=run.outcome), run.project.grading.tools)
        )
    )


def _work_out(run: Run) -> list[Reason]:
    if run.outcome == "success":
        return []
    return reasons_for(transcript_of(run), run.project.grading.tools)


def _rows(run: Run, reasons: Iterable[Reason]) -> list[StoredReason]:
    return [
        StoredReason(run=run, kind=one.kind, subject=one.subject, group=one.group, reason=one)
        for one in reasons
    ]
