"""Stores a live run as its requests come and go.

No lock is held while a model thinks. Each write first checks that the run is as it was read.
"""

import secrets
from contextlib import suppress
from functools import partial
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone
from msgspec.structs import replace

from memory.core import Memory
from memory.errors import Conflict, Refused
from memory.events import Failure
from memory.files.json_values import Json
from memory.formats.messages.conversation import tool_schemas
from memory.llm.spec import ModelSpec
from memory.settings import PAPER, MemorySettings
from memory.store import identity
from memory.store.models import Project, Replay, Run
from memory.store.replays import (
    UNKNOWN_POLICY,
    append_events,
    events_of,
    keep_project_settings,
    recorded_replay,
    save_replay,
)
from memory.store.saving import save_run
from memory.store.turns import append_messages, load_turns
from memory.text.storable import storable_value
from memory.transcript import Transcript, Turn, split_turns
from studio.gateway import run_cache
from studio.gateway.models import MAX_NAME_LENGTH, GatewaySettings, LiveRun
from studio.gateway.protocol.chat import ChatRequest
from studio.gateway.protocol.history import Held, Ledger, follow, meaning_of
from studio.gateway.protocol.relay import reply_of
from studio.gateway.protocol.steering import Recorder, Steerer
from studio.llm.specs import engine_named

ATTEMPTS = 5
REMEMBERED_REQUESTS = 20
OVERTAKEN = (
    "A reply came after a later request had moved the run on, and was not recorded. "
    "Give each conversation a run name of its own."
)


def find_live_run(project: Project, name: str) -> LiveRun | None:
    live_runs = LiveRun.objects.select_related("run", "replay")
    return live_runs.filter(project=project, name=name).first()


class Recording:
    """One request's part of a run. Making one stores the messages that the request brings."""

    _memory: Memory | None

    def __init__(self, gateway: GatewaySettings, name: str, chat: ChatRequest, spec: ModelSpec):
        self._gateway, self._chat, self._spec = gateway, chat, spec
        self._digest = chat.digest
        for _ in range(ATTEMPTS):
            self.live = find_live_run(gateway.project, name) or _start(gateway, name, chat, spec)
            if self.known_answer or self._catch_up():
                return
        raise Conflict(f"Other requests keep changing the run {name!r}. Send one at a time.")

    @property
    def known_answer(self) -> Json | None:
        """What this very request was given before, if it is a retry."""
        return self.live.completion if self.live.answered[-1:] == (self._digest,) else None

    def recorder(self) -> Recorder:
        live, project = self.live, self._gateway.project
        arguments = (self._chat, self._spec.model, self._turns, live.ledger)
        if (replay := live.replay) is None:
            return Recorder(*arguments)

        def restore() -> Memory:
            if memory := self._memory:
                for turn in self._turns[memory.history.next_turn :]:
                    memory.observe(turn)
                return memory
            engine = engine_named(live.memory_model, project)
            return Memory.resume(replay.settings, engine, self._turns, events_of(replay))

        return Steerer(*arguments, restore)

    @transaction.atomic
    def commit(self, recorder: Recorder, completion: Json) -> Json:
        live = self.live
        given = Held("", meaning_of(reply_of(completion)), recorder.reply_position)
        if not self._advance(
            ledger=replace(recorder.ledger, held=(*recorder.ledger.held, given)),
            answered=(*live.answered, self._digest)[-REMEMBERED_REQUESTS:],
            completion=storable_value(completion),
        ):
            return self._overtaken() or completion
        append_messages(live.run, recorder.added)
        if replay := live.replay:
            append_events(replay, recorder.events)
            later = range(len(replay.context_sizes), len(recorder.turns))
            sizes = (*replay.context_sizes, *(recorder.context_sizes.get(n, 0) for n in later))
            Replay.objects.filter(pk=replay.pk).update(context_sizes=sizes)
        left = run_cache.Warm(recorder.turns, recorder.memory)
        transaction.on_commit(partial(run_cache.keep, live, left))
        return completion

    def _catch_up(self) -> bool:
        live = self.live
        turns, self._memory = run_cache.take(live) or (load_turns(live.run), None)
        followed = follow(live.ledger, self._chat.messages, turns)
        joining, *following = split_turns(followed.added)
        turns[-1] = Turn(turns[-1].number, turns[-1].messages + joining.messages)
        self._turns = turns + [Turn(len(turns) - 1 + t.number, t.messages) for t in following]
        with transaction.atomic():
            if followed.ledger == live.ledger:
                return LiveRun.objects.filter(pk=live.pk, version=live.version).exists()
            if not self._advance(ledger=followed.ledger, completion=None):
                return False
            append_messages(live.run, followed.added)
            if followed.compaction:
                append_events(_agents_own_record(live.run), [followed.compaction])
        return True

    def _advance(self, **changes: Any) -> bool:
        live, changes = self.live, changes | {"version": self.live.version + 1}
        if not LiveRun.objects.filter(pk=live.pk, version=live.version).update(**changes):
            return False
        vars(live).update(changes)
        return True

    def _overtaken(self) -> Json | None:
        live = find_live_run(self._gateway.project, self.live.name)
        if live is None:
            return None
        self.live = live
        if self._digest not in live.answered:
            failure = Failure(turn=live.run.turn_count + 1, stage="gateway", reason=OVERTAKEN)
            append_events(live.replay or _agents_own_record(live.run), [failure])
        return self.known_answer


def _agents_own_record(run: Run) -> Replay:
    """Kept apart from memory's events, or a policy would take a compaction for its own summary."""
    settings = MemorySettings(policy=UNKNOWN_POLICY)
    return save_replay(run, settings, "", (), origin="recorded", key="agent")


def _start(gateway: GatewaySettings, name: str, chat: ChatRequest, spec: ModelSpec) -> LiveRun:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise Refused(f"A run's name can have up to {MAX_NAME_LENGTH} printable characters.")
    project, opening = gateway.project, follow(Ledger(), chat.messages, ())
    transcript = Transcript(
        format="gateway",
        turns=split_turns(opening.added),
        task_id=name,
        source_id=f"gateway/{secrets.token_hex(8)}",
        model=spec.model,
        started_at=timezone.now(),
        tools=tool_schemas(chat.tools),
    )
    settings = _memory_settings(gateway)
    engine = engine_named(gateway.memory_model).name if settings else ""
    with suppress(IntegrityError), transaction.atomic():
        run = save_run(project, transcript).run
        # A name tells attempts apart, so it is the opening request that must group them by task.
        task_key = identity.task_key(replace(transcript, task_id=""))
        Run.objects.filter(pk=run.pk).update(task_key=task_key)
        LiveRun.objects.create(
            project=project,
            name=name,
            run=run,
            replay=recorded_replay(run, settings, engine) if settings else None,
            memory_model=gateway.memory_model,
            ledger=opening.ledger,
        )
    return LiveRun.objects.select_related("run", "replay").get(project=project, name=name)


def _memory_settings(gateway: GatewaySettings) -> MemorySettings | None:
    if gateway.mode == GatewaySettings.Mode.RECORD:
        return None
    project = gateway.project
    settings = (
        PAPER if gateway.mode == GatewaySettings.Mode.PAPER else keep_project_settings(project)
    )
    if not project.runs.exists():
        # Replays of the project then start from the budget that its runs really had.
        Project.objects.filter(pk=project.pk, memory_settings=None).update(memory_settings=settings)
    return replace(settings, generated_recalls=False)
