"""Refreshing a project's findings, reasons and clues."""

from typing import Any

from annotation.suggestions.refresh import refresh, stale
from memory.progress import Progress
from studio.jobs.models import Job


def refresh_project(job: Job, progress: Progress) -> dict[str, Any]:
    run_ids = list(stale(job.project.runs.all()).order_by("pk").values_list("pk", flat=True))
    refresh(run_ids, progress)
    return {"refreshed": len(run_ids)}
