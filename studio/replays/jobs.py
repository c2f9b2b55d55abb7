"""Replaying runs as a job, spread over workers."""

from collections.abc import Sequence
from typing import Any

import msgspec

from memory.engines.extractive import ExtractiveEngine
from memory.progress import Progress
from memory.settings import MemorySettings
from memory.store.replaying import replay_run
from studio.jobs.models import Job
from studio.jobs.running import Parts

RUNS_PER_PART = 25


def replay_parts(run_ids: Sequence[int], settings: MemorySettings, result: dict[str, Any]) -> Parts:
    """Extractive replays of these runs, for a job to end with."""
    frozen = msgspec.to_builtins(settings)
    parts = [
        {"runs": run_ids[start : start + RUNS_PER_PART], "settings": frozen}
        for start in range(0, len(run_ids), RUNS_PER_PART)
    ]
    return Parts("replays.replay_runs", parts, result)


def replay_runs(job: Job, progress: Progress) -> dict[str, Any]:
    settings = msgspec.convert(job.parameters["settings"], MemorySettings)
    runs = list(job.project.runs.filter(pk__in=job.parameters["runs"]).order_by("pk"))
    for done, run in enumerate(runs):
        progress(done, len(runs))
        replay_run(run, settings, ExtractiveEngine(), batch=f"job {job.pk}")
    return {"replayed": len(runs)}
