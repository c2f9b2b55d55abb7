"""Runs that are looked at while their import is still under way."""

from typing import Any

import msgspec
from django.db.models import QuerySet

from memory.settings import MemorySettings, suited
from memory.store.compiled import compiled_once
from memory.store.models import Project, Run
from memory.store.replaying import replay_together
from memory.store.replays import UNKNOWN_POLICY, project_settings
from studio.imports.enqueue import KIND
from studio.jobs.models import Job
from studio.jobs.queue import active_kinds

OPENED = "opened"
"""The key of a replay that was made before its import had seen every run and set the budget."""
MOST_TOKENS = 1_000_000
"""Over a second of replaying, which no page should wait for."""


def replay_first(run: Run) -> None:
    """Replay an opened run now, if an import would only get to it later."""
    if KIND not in active_kinds(run.project):
        return
    imports = _imports(run.project_id).filter(state__in=Job.ACTIVE, cancelling=False)
    jobs = [job for job in imports.defer("result") if job.parameters["replay"]]
    if not jobs or not run.source_name or run.tokens > MOST_TOKENS:
        return
    if run.replays.exclude(policy=UNKNOWN_POLICY).exists():
        return
    for part in Job.objects.filter(parent__in=jobs, state__in=Job.ACTIVE):
        if run.pk in part.parameters["runs"]:
            # Under the part's own key, so that the part finds it done.
            settings = msgspec.convert(part.parameters["settings"], MemorySettings)
            _replay(run, settings, f"job {part.pk}")
            return
    if any(job.state == Job.State.RUNNING and job.created_at <= run.created_at for job in jobs):
        _replay(run, project_settings(run.project), OPENED)


def _replay(run: Run, settings: MemorySettings, key: str) -> None:
    replay_together({run: suited(settings, run.tokens)}, key)


def arrivals(project: Project) -> dict[str, object]:
    """A `stamp` that changes when the list of runs may have, and whether more is on its way."""
    [(newest,)] = _newest_run(project.pk) or [(None,)]
    [(job, state)] = _newest_import(project.pk) or [(0, "")]
    is_reading = state in (Job.State.QUEUED, Job.State.RUNNING)
    return {"stamp": f"{newest} {job} {is_reading}", "busy": is_reading}


def _imports(project_id: int) -> QuerySet[Job]:
    return Job.objects.filter(project=project_id, kind=KIND)


@compiled_once
def _newest_run(project: int) -> QuerySet[Run, Any]:
    return Run.objects.filter(project=project).order_by("-pk").values_list("pk")[:1]


@compiled_once
def _newest_import(project: int) -> QuerySet[Job, Any]:
    return _imports(project).order_by("-pk").values_list("pk", "state")[:1]
