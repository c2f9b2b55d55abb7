"""An experiment as a job: a part for every few tasks that still have attempts to make."""

import random
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import product
from math import ceil
from typing import Any

import msgspec
from django.utils import timezone

from memory.errors import Refused
from memory.llm.faults import Pending
from memory.progress import Progress
from memory.rollouts.design import Design
from memory.text.storable import storable
from studio.experiments.access import get_experiment
from studio.experiments.models import Experiment
from studio.experiments.rollouts import Player, World
from studio.experiments.saving import Attempt, finished_attempts, save_attempt
from studio.jobs.models import Job
from studio.jobs.running import Parts
from studio.jobs.threads import work_through
from studio.llm.specs import is_by_file
from studio.llm.work import calls_models


@calls_models
def run(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    experiment = get_experiment(job.user, job.parameters["experiment"])
    design, world = experiment.design, World(experiment.design)
    if not experiment.tasks:
        ids = list(world.tasks)
        chosen = random.Random(design.seed).sample(range(len(ids)), min(design.tasks, len(ids)))
        experiment.tasks = tuple(ids[position] for position in sorted(chosen))
        experiment.save(update_fields=["tasks"])
    left = list(dict.fromkeys(each.task for each in _left(experiment, experiment.tasks)))
    if any(map(is_by_file, design.models)):
        return _play(job, experiment, world, left, progress)
    size = ceil(world.concurrency / design.attempts)
    parts = [
        {"experiment": experiment.pk, "tasks": left[start : start + size]}
        for start in range(0, len(left), size)
    ]
    return Parts("experiments.run_rollouts", parts)


def run_rollouts(job: Job, progress: Progress) -> dict[str, Any]:
    try:
        return _run_rollouts(job, progress)
    except Refused as refusal:
        # A dead server or a spent cap would stop each of the other parts in turn, and slowly.
        waiting = Job.objects.filter(parent=job.parent_id, state=Job.State.QUEUED)
        error = storable(str(refusal))
        waiting.update(state=Job.State.FAILED, error=error, finished_at=timezone.now())
        raise


def _run_rollouts(job: Job, progress: Progress) -> dict[str, Any]:
    experiment = get_experiment(job.user, job.parameters["experiment"])
    assert job.parent is not None
    world = _world_of_job(job.parent.created_at, msgspec.json.encode(experiment.design))
    return _play(job, experiment, world, job.parameters["tasks"], progress)


def _play(
    job: Job, experiment: Experiment, world: World, tasks: Sequence[str], progress: Progress
) -> dict[str, Any]:
    player, left = Player(experiment, world, job), _left(experiment, tasks)
    arms = defaultdict(list)
    for attempt in left:
        arms[attempt.task, attempt.attempt].append(attempt)
    done: list[Attempt] = []

    def play_arms(pair: tuple[str, int], check: Progress) -> None:
        """One after another, so that later arms find the turns that they share in the cache."""
        for attempt in arms[pair]:
            with suppress(Pending):
                save_attempt(experiment, attempt, player.play(attempt, check))
                done.append(attempt)

    def report(*step: Any, **details: Any) -> None:
        progress(len(done), len(left))

    pairs = list(arms)
    if world.concurrency > 1:
        work_through(pairs, play_arms, world.concurrency, report)
    else:
        for pair in pairs:
            play_arms(pair, report)
    return {"attempts": len(done), "changed_temperature": int(player.changed_temperature)}


@lru_cache(maxsize=1)
def _world_of_job(started: datetime, design: bytes) -> World:
    """Indexing a folder is slow, so the parts of one job share the result within a process."""
    return World(msgspec.json.decode(design, type=Design))


def _left(experiment: Experiment, tasks: Sequence[str]) -> list[Attempt]:
    design, finished = experiment.design, finished_attempts(experiment, tasks)
    every = product(tasks, range(1, design.attempts + 1), design.arms)
    attempts = (Attempt(arm.name, task, number) for task, number, arm in every)
    return [attempt for attempt in attempts if attempt not in finished]
