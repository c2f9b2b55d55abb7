"""Refreshing a project's findings, reasons and clues."""

from collections.abc import Sequence
from typing import Any

from annotation.suggestions.refresh import refresh, stale
from memory.progress import Progress
from studio.jobs.models import Job
from studio.jobs.running import Parts, in_parts

RUNS_PER_REFRESH = 50


def refresh_project(job: Job, progress: Progress) -> dict[str, Any]:
    run_ids = list(stale(job.project.runs.all()).order_by("pk").values_list("pk", flat=True))
    refresh(run_ids, progress)
    return {"refreshed": len(run_ids)}


def refresh_parts(run_ids: Sequence[int], result: dict[str, Any]) -> Parts:
    """What filters need of these runs, for a job to end with."""
    parts = [{"runs": ids} for ids in in_parts(run_ids, RUNS_PER_REFRESH)]
    return Parts("grades.refresh_runs", parts, result)


def refresh_runs(job: Job, progress: Progress) -> dict[str, Any]:
    refresh(job.parameters["runs"], progress, clues=False)
    return {}
