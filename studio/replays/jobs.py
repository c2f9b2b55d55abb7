"""Replaying runs and scoring recalls as jobs, spread over workers."""

from collections.abc import Sequence
from typing import Any

import msgspec

from annotation.suggestions.refresh import refresh
from memory.progress import Progress
from memory.settings import MemorySettings, suited
from memory.store.replaying import replay_together
from studio.jobs.models import Job, Worker
from studio.jobs.running import Parts, in_parts
from studio.llm.specs import EXTRACTIVE, Committee
from studio.llm.work import calls_models
from studio.replays.model_replays import replay_with_model
from studio.replays.scoring import score_recalls

RUNS_PER_PART = 25


@calls_models
def replay(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    run_ids, engine = job.parameters["runs"], job.parameters["engine"]
    if engine == EXTRACTIVE:
        return replay_parts(run_ids, _settings_of(job), {"replayed": 0}, exact=True)
    # A part can take hours and keeps several calls going, so each worker gets only one.
    workers = min(Worker.alive().count(), len(run_ids)) if job.parameters["spread"] else 1
    if workers <= 1:
        return replay_with_model(job, run_ids, _settings_of(job), engine, progress)
    lengths = dict(job.project.runs.values_list("pk", "turn_count"))
    shares = _even_shares({pk: lengths.get(pk, 0) for pk in run_ids}, workers)
    return Parts(job.kind, [job.parameters | {"runs": ids, "spread": False} for ids in shares])


def _even_shares(lengths: dict[int, int], count: int) -> list[list[int]]:
    """The longest run that is left goes to the share with the fewest turns."""
    shares: list[list[int]] = [[] for _ in range(count)]
    turns = [0] * count
    for run_id in sorted(lengths, key=lengths.__getitem__, reverse=True):
        lightest = turns.index(min(turns))
        shares[lightest].append(run_id)
        turns[lightest] += lengths[run_id] + 1
    return shares


def replay_parts(
    run_ids: Sequence[int], settings: MemorySettings, result: dict[str, Any], *, exact: bool = False
) -> Parts:
    """Extractive replays of these runs, for a job to end with. Unless somebody asked for this
    `exact` budget, a very long run gets one that suits it."""
    frozen = msgspec.to_builtins(settings)
    # Nothing waits for clues, so those of many runs are left to the job that refreshes a project.
    shared = {"settings": frozen, "suit": not exact, "clues": len(run_ids) <= RUNS_PER_PART}
    parts = [{"runs": ids, **shared} for ids in in_parts(run_ids, RUNS_PER_PART)]
    return Parts("replays.replay_runs", parts, result)


def replay_runs(job: Job, progress: Progress) -> dict[str, Any]:
    given = _settings_of(job)
    runs = job.project.runs.filter(pk__in=job.parameters["runs"]).select_related("details")
    suit = job.parameters.get("suit")
    settings = {run: suited(given, run.tokens) if suit else given for run in runs.order_by("pk")}
    replay_together(settings, f"job {job.pk}", progress)
    refresh([run.pk for run in settings], clues=bool(job.parameters.get("clues")))
    return {"replayed": len(settings)}


@calls_models
def score(job: Job, progress: Progress) -> dict[str, Any]:
    panel = msgspec.convert(job.parameters["panel"], Committee)
    return score_recalls(job, job.parameters["events"], panel, progress)


def _settings_of(job: Job) -> MemorySettings:
    return msgspec.convert(job.parameters["settings"], MemorySettings)
