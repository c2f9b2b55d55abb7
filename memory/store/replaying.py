"""Replaying stored runs with an engine that needs no model."""

from collections.abc import Mapping

from django.db import transaction

from memory.engines.extractive import ExtractiveEngine
from memory.progress import Progress, no_progress
from memory.replays.replay import replay
from memory.settings import BEFORE_CHANGES, MemorySettings
from memory.store.findings import NewFindings
from memory.store.grades import effects_of
from memory.store.models import Replay, Run
from memory.store.replays import save_replay
from memory.store.turns import load_turns


def replay_together(
    runs: Mapping[Run, MemorySettings], key: str, progress: Progress = no_progress
) -> None:
    """Store a replay of each run, and its findings, in one short transaction.

    A run that `key` has replayed is not replayed again.
    """
    done = set(Replay.objects.filter(run__in=runs, key=key).values_list("run", flat=True))
    waiting = [run for run in runs if run.pk not in done]
    findings, replayed = NewFindings(waiting), {}
    for number, run in enumerate(waiting):
        progress(number, len(waiting))
        turns, settings = load_turns(run), runs[run]
        effects = effects_of(run) if settings.reminders == BEFORE_CHANGES else None
        replayed[run] = replay(turns, settings, ExtractiveEngine(), effects=effects)
        findings.find(run, turns)
    with transaction.atomic():
        findings.store()
        # Somebody may have deleted one meanwhile.
        for run in Run.objects.filter(pk__in=[run.pk for run in waiting]).only("pk").order_by("pk"):
            save_replay(run, runs[run], ExtractiveEngine.name, *replayed[run], key=key)
