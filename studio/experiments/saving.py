"""Storing finished rollouts as ordinary runs. An attempt is stored whole, and only once."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from django.db import transaction
from msgspec.structs import replace

from memory.events import AnyEvent, Failure, Intervention, Recall
from memory.rollouts.branches import WITH
from memory.rollouts.loop import Rollout
from memory.rollouts.records import BRANCH_FORMAT, result_of, rollout_transcript
from memory.rollouts.results import Result
from memory.rollouts.rewards import Path, path_name
from memory.rollouts.trees import Tree
from memory.store.matching import Incoming
from memory.store.models import Run
from memory.store.replays import RECORDED, append_events, save_replay
from memory.store.saving import save_runs
from studio.experiments.models import DeletedAttempt, Experiment, StoredRollout, StoredTree

REVIEWER = "reviewer"


class Attempt(NamedTuple):
    arm: str
    task: str
    attempt: int


def finished_attempts(experiment: Experiment, tasks: Sequence[str] = ()) -> set[Attempt]:
    """Of these tasks, or of all. Those that were deleted since are among them."""
    within = {"task__in": tasks} if tasks else {}
    kept = experiment.rollouts.filter(**within).values_list(*Attempt._fields)
    deleted = experiment.deleted_attempts.filter(**within).values_list(*Attempt._fields)
    return {Attempt(*row) for row in kept.union(deleted)}


def note_deletion(run: Run) -> None:
    """For a run that is about to be deleted, in case it is a rollout."""
    for attempt in StoredRollout.objects.filter(run=run).values("experiment_id", *Attempt._fields):
        DeletedAttempt.objects.get_or_create(**attempt)
    # The tree's nodes hold the assessor's reasons, which may quote this run.
    StoredTree.objects.filter(leaves__run=run).update(nodes=())


def save_attempt(experiment: Experiment, attempt: Attempt, made: Rollout | Tree) -> None:
    leaves: Mapping[Path, Rollout] = made.leaves if isinstance(made, Tree) else {(): made}
    results = {path: result_of(leaf) for path, leaf in leaves.items()}
    incoming = [_incoming(experiment, attempt, p, leaf, results[p]) for p, leaf in leaves.items()]
    with transaction.atomic():
        # A job that was taken over may finish its attempt just as its successor does.
        Experiment.objects.select_for_update(no_key=True).values("pk").get(pk=experiment.pk)
        if attempt in finished_attempts(experiment, [attempt.task]):
            return
        tree = _save_tree(experiment, attempt, made) if isinstance(made, Tree) else None
        for path, saved in zip(leaves, save_runs(experiment.project, incoming), strict=True):
            _save_memory(experiment, attempt, saved.run, leaves[path])
            StoredRollout.objects.create(
                experiment=experiment, run=saved.run, tree=tree, path=path, result=results[path],
                **attempt._asdict(),
            )  # fmt: skip


def _incoming(
    experiment: Experiment, attempt: Attempt, path: Path, rollout: Rollout, result: Result
) -> Incoming:
    branch = f", branch {path_name(path)}" if path else ""
    transcript = rollout_transcript(
        rollout, result, f"{attempt.attempt}{branch} ({attempt.arm})", experiment=experiment.pk
    )
    # Two experiments can give the very same run, and each must keep its own.
    source_id = f"experiment {experiment.pk} of {experiment.created_at.isoformat()}"
    transcript = replace(transcript, agent=attempt.arm, source_id=source_id)
    return Incoming(replace(transcript, format=BRANCH_FORMAT) if experiment.pivot else transcript)


def _save_tree(experiment: Experiment, attempt: Attempt, tree: Tree) -> StoredTree:
    return StoredTree.objects.create(
        experiment=experiment,
        task=attempt.task,
        attempt=attempt.attempt,
        engine=tree.sampler(0).name,
        failed_samples=tree.failed_samples,
        nodes=tuple(tree.nodes),
    )


def _save_memory(experiment: Experiment, attempt: Attempt, run: Run, rollout: Rollout) -> None:
    memory = rollout.memory
    reminded_at = experiment.pivot.turn if experiment.pivot and attempt.arm == WITH else None

    def author(event: AnyEvent) -> str:
        match event:
            case Recall() | Failure(stage="recall"):
                return rollout.recaller.name
            case Intervention() if event.turn == reminded_at:
                return REVIEWER
        return memory.engine.name

    replay = save_replay(
        run, memory.settings, memory.engine.name, (), rollout.context_sizes,
        origin="recorded", key=RECORDED,
    )  # fmt: skip
    for engine, events in groupby(memory.history.events, author):
        append_events(replay, list(events), engine=engine)
