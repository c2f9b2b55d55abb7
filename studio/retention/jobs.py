"""Comparing the policies on a project's runs. The figures are the job's result."""

import random
from functools import partial
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.urls import reverse

from memory.errors import Refused
from memory.progress import Progress
from memory.replays.retention import Comparison, page_sizes_for, share_of
from memory.store.access import require_role, runs_for
from memory.store.models import Project, Role
from memory.store.turns import load_turns
from studio.jobs.models import Job
from studio.jobs.queue import create_job

KIND = "retention.compare"


def comparing_job(user: User, project: Project, percent: int, runs: int, sweep: bool) -> Job:
    require_role(user, project, Role.OWNER)
    parameters = {"percent": percent, "runs": runs, "sweep": sweep}
    link = reverse("retention", args=[project.slug])
    return create_job(user, project, KIND, "Compare policies", parameters, link)


def compare(job: Job, progress: Progress) -> dict[str, Any]:
    acting = runs_for(job.user).filter(project=job.project, tool_call_count__gt=0)
    ids = list(acting.order_by("pk").values_list("pk", flat=True))
    # The same sample each time, so that two comparisons differ only in their budgets.
    sample = random.Random(0).sample(ids, min(len(ids), job.parameters["runs"]))
    runs = acting.in_bulk(sample).values()
    budgets = {run: share_of(run.tokens, job.parameters["percent"] / 100) for run in runs}
    sizes = page_sizes_for(max(budgets.values(), default=0)) if job.parameters["sweep"] else []
    comparison = Comparison()
    for done, (run, budget) in enumerate(budgets.items()):
        tick = partial(progress, done, len(budgets), f"Run {run.pk}")
        comparison.add(load_turns(run), budget, sizes, tick)
    if not comparison.runs:
        raise Refused(
            "No tool call in these runs used a value from an earlier turn, so there is nothing to "
            "count. Import longer runs, in which the agent calls tools."
        )
    return msgspec.to_builtins(comparison, str_keys=True)


def comparison_of(job: Job) -> Comparison:
    return msgspec.convert(job.result, Comparison, str_keys=True)
