"""Storing what is worked out from runs: findings, reasons and clues. No page does this."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.models.clues import StoredClues
from annotation.suggestions.stored import ClueStore, clues_version, compared_with
from memory.progress import Progress, no_progress
from memory.store.findings import has_stale_findings, refresh_findings
from memory.store.grades import reasons_version, store_reasons
from memory.store.models import Run

RUNS_AT_ONCE = 25


def stale(runs: QuerySet[Run]) -> QuerySet[Run]:
    clues = StoredClues.objects.filter(run=OuterRef("pk"), basis__startswith=f"{clues_version()} ")
    lacks_clues = ~Q(outcome="success") & ~Exists(clues)
    return runs.filter(_lacks_what_filters_need() | lacks_clues)


def refresh(
    run_ids: Sequence[int], progress: Progress = no_progress, *, clues: bool = True
) -> None:
    """Whatever is up to date is left alone. No filter needs `clues`, so they can wait for a job."""
    for start in range(0, len(run_ids), RUNS_AT_ONCE):
        progress(start, len(run_ids), "Looking for findings")
        runs = list(Run.objects.filter(pk__in=run_ids[start : start + RUNS_AT_ONCE]).order_by("pk"))
        refresh_findings(runs)
        for run in runs:
            if run.reasons_version != reasons_version():
                store_reasons(run)
        if clues:
            ClueStore([run for run in runs if run.outcome != "success"]).store()
            _refresh_other_attempts(runs)


def refresh_for_filters(runs: QuerySet[Run], progress: Progress = no_progress) -> None:
    """Makes sure that `finding=` and `reason=` see all of these runs."""
    refresh(missed_by_filters(runs), progress, clues=False)


def missed_by_filters(runs: QuerySet[Run]) -> list[int]:
    return list(runs.filter(_lacks_what_filters_need()).order_by("pk").values_list("pk", flat=True))


def _lacks_what_filters_need() -> Q:
    return has_stale_findings() | ~Q(reasons_version=reasons_version())


def _refresh_other_attempts(runs: Sequence[Run]) -> None:
    """A task's first successes change the clues of its earlier attempts."""
    first = compared_with(runs)
    for project, task in {(run.project_id, run.task_key) for run in runs if run.pk in first}:
        attempts = Run.objects.filter(project=project, task_key=task, pk__lt=runs[0].pk)
        earlier = [run for run in attempts if run.outcome != "success"]
        for start in range(0, len(earlier), RUNS_AT_ONCE):
            ClueStore(earlier[start : start + RUNS_AT_ONCE]).store()
