"""A reviewer's own question to a run's memory."""

from django.contrib.auth.models import User

from memory.replays.replay import ask
from memory.state.requests import Engine
from memory.store.access import require_role
from memory.store.models import Replay, Role, Run, StoredEvent
from memory.store.replays import (
    UNKNOWN_POLICY,
    append_events,
    events_of,
    newest_replay,
    project_settings,
    save_replay,
)
from memory.store.turns import load_turns

ASKED = "asked"


def ask_recall(
    user: User, run: Run, turn: int, intent: str, engine: Engine, replay: Replay | None = None
) -> StoredEvent:
    """Store the recall, or the failure to make it, on the replay whose pages it read."""
    require_role(user, run.project, Role.REVIEWER)
    replay = replay or newest_replay(run)
    if replay and replay.policy == UNKNOWN_POLICY:
        replay = None
    settings = replay.settings if replay else project_settings(run.project)
    answer = ask(
        load_turns(run), settings, events_of(replay) if replay else (), turn, intent, engine
    )
    replay = replay or save_replay(run, settings, engine.name, (), origin="asked", key=ASKED)
    return append_events(replay, [answer], origin="asked", engine=engine.name, asked_by=user)[0]
