"""Replaying a stored run."""

from memory.engines.base import Engine
from memory.progress import Progress, no_progress
from memory.replay import replay
from memory.settings import MemorySettings
from memory.store.findings import store_findings
from memory.store.models import Replay, Run
from memory.store.replays import save_replay
from memory.store.turns import load_turns


def replay_run(
    run: Run,
    settings: MemorySettings,
    engine: Engine,
    batch: str | None = None,
    progress: Progress = no_progress,
) -> Replay:
    """Store a new replay and the run's findings. A `batch` that has done this run is not redone."""
    if batch and (done := run.replays.filter(batch=batch).first()):
        return done
    turns = load_turns(run)
    events, context_sizes = replay(turns, settings, engine, progress)
    store_findings(run, turns)
    return save_replay(run, settings, engine.name, events, context_sizes, batch=batch)
