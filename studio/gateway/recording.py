"""Stores a live run as its requests come and go.

No lock is held while a model thinks. Each write first checks that the run is as it was read.
"""

from collections.abc import Callable
from functools import partial

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from msgspec.structs import replace

from memory.core import Memory
from memory.errors import Conflict, Refused
from memory.events import AnyEvent, Failure
from memory.files.json_values import Json
from memory.llm.spec import ModelSpec
from memory.store.models import Project
from memory.store.replays import append_events, events_of
from memory.store.turns import append_messages, load_turns
from memory.text.effects import ToolEffects
from memory.transcript import Turn, split_turns
from studio.gateway import endings, run_cache
from studio.gateway.live_runs import Lookup, look_up, under
from studio.gateway.models import MAX_NAME_LENGTH, GatewaySettings, LiveRun
from studio.gateway.protocol.history import Followed, follow, shared_start
from studio.gateway.protocol.request import AgentRequest
from studio.gateway.protocol.samples import MAX_SAMPLES, Checkpoint, LatestRequest, ReplySample
from studio.gateway.protocol.steering import Recorder, Steerer
from studio.gateway.protocol.upstream import model_for
from studio.gateway.response_histories import keep_history
from studio.gateway.starting import start_run
from studio.llm.specs import engine_named

ATTEMPTS = 5
STATE = ("ledger", "latest", "last_reply", "requests", "finished")
OVERTAKEN = "A reply came after a later request had moved the run on, and was not recorded."


class Recording:
    """One request's part of a run. Making one stores the messages that the request brings."""

    live: LiveRun
    stored_reply: Json | None = None
    """What this very request was given before, if it is a retry."""

    def __init__(self, gateway: GatewaySettings, name: str, request: AgentRequest, spec: ModelSpec):
        if len(name) > MAX_NAME_LENGTH or not name.isprintable():
            raise Refused(f"A run's name can have up to {MAX_NAME_LENGTH} printable characters.")
        self._gateway, self._name, self._request, self._spec = gateway, name, request, spec
        self._turns: list[Turn] | None = None
        self._memory: Memory | None = None
        # Most requests meet no other. One that does looks again with the project locked.
        if self._join(look_up(gateway.project, name, request), may_start=False):
            return
        for _ in range(ATTEMPTS):
            with transaction.atomic():
                Project.objects.select_for_update(no_key=True).get(pk=gateway.project.pk)
                if self._join(look_up(gateway.project, name, request), may_start=True):
                    return
        raise Conflict(f"Other requests keep changing the run {name!r}. Send one at a time.")

    def _join(self, found: Lookup, may_start: bool) -> bool:
        if found.live is None:
            if may_start:
                self.live = start_run(
                    self._gateway, self._name, self._request, self._spec, found.others
                )
            return may_start
        self.live = found.live
        with transaction.atomic():
            if not self._lock():
                return False
            if not found.match.takes_back and self.live.latest.is_repeated_by(self._request):
                self._repeat()
            else:
                self._catch_up(found.match.takes_back)
            self._save()
        return True

    def _repeat(self) -> None:
        live, latest, request = self.live, self.live.latest, self._request
        if stored := latest.stored_reply(request):
            self.stored_reply = stored.completion
            samples = (replace(s, delivered=True) if s is stored else s for s in latest.samples)
            live.latest = replace(latest, samples=tuple(samples))
        elif not request.is_marked_retry:
            live.latest = replace(latest, first_tries=latest.first_tries + 1)

    def _catch_up(self, takes_back: bool) -> None:
        live, request = self.live, self._request
        if takes_back and live.latest.checkpoint:
            endings.take_back(live, live.latest.checkpoint)
        elif (taken := live.latest.taken_by(request)) and taken is not live.latest.samples[0]:
            endings.show_sample(live, taken)
        elif warm := run_cache.take(live):
            self._turns, self._memory = warm
        turns = self._turns or load_turns(live.run)
        followed = follow(live.ledger, request, turns)
        checkpoint = _checkpoint(live, followed)
        append_messages(live.run, followed.added, turns[-1])
        joining, *following = split_turns(followed.added)
        turns[-1] = Turn(turns[-1].number, turns[-1].messages + joining.messages)
        self._turns = turns + [Turn(len(turns) - 1 + t.number, t.messages) for t in following]
        if followed.compaction:
            append_events(endings.agents_own_record(live.run), [followed.compaction])
        live.ledger, live.requests, live.finished = followed.ledger, live.requests + 1, False
        live.latest = LatestRequest.of(request, live.run.message_count, checkpoint)

    def recorder(self) -> Recorder:
        """It starts from the run as it stood before any reply to this request."""
        live, latest = self.live, self.live.latest
        turns = self._turns or load_turns(live.run)
        shown: tuple[AnyEvent, ...] = ()
        if latest.samples:
            turns = [turn for turn in turns if (turn.source_step or 0) < latest.position]
            shown = latest.samples[0].events
        model = model_for(self._spec, self._request.fields.get("model"))
        arguments = (self._request, model, turns, live.ledger.until(latest.position))
        if (replay := live.replay) is None:
            return Recorder(*arguments)

        def restore() -> Memory:
            effects = ToolEffects(self._request.tools, self._gateway.project.grading.tools)
            if memory := self._memory:
                memory.effects = effects
                for turn in turns[memory.history.next_turn :]:
                    memory.observe(turn)
                return memory
            engine = engine_named(live.memory_model, self._gateway.project)
            events = (event for event in events_of(replay) if event not in shown)
            return Memory.resume(replay.settings, engine, turns, events, effects)

        return Steerer(*arguments, restore)

    @transaction.atomic
    def commit(
        self, recorder: Recorder, is_connected: Callable[[], bool], completion: Json, is_turn: bool
    ) -> None:
        began = self.live.latest
        if is_current := self._lock():
            self.live.ledger = recorder.ledger if is_turn else self.live.ledger
        elif live := self._reloaded():
            self.live = live
        else:
            return
        keep_history(self.live, self._request, completion)
        if not is_turn:
            return
        if (self.live.latest.history, self.live.latest.position) != (began.history, began.position):
            self._overtaken()
            return
        self._add(recorder.sample(completion, is_connected()), began)
        self._save()
        if is_current:
            left = run_cache.Warm(recorder.turns, recorder.memory)
            transaction.on_commit(partial(run_cache.keep, self.live, left))

    def _add(self, sample: ReplySample, began: LatestRequest) -> None:
        """The run shows the sample that was asked for last, as far as that is known."""
        live, latest = self.live, self.live.latest
        shown, shown_then = (
            each.samples[0].messages if each.samples else () for each in (latest, began)
        )
        if shown == shown_then:
            endings.show_sample(live, sample)
            samples = live.latest.samples
        else:
            samples = (latest.samples[0], sample, *latest.samples[1:])
        live.latest = replace(latest, samples=samples[:MAX_SAMPLES])

    def _overtaken(self) -> None:
        """Say so on the timeline, unless this was a spare sample or a side call taken back."""
        live, asked = self.live, self._request.meanings()
        held = live.ledger.held
        shared = shared_start([each.meaning for each in held], asked)
        if shared == len(asked) < len(held) and held[shared].role != "assistant":
            failure = Failure(turn=live.run.turn_count + 1, stage="gateway", reason=OVERTAKEN)
            append_events(live.replay or endings.agents_own_record(live.run), [failure])

    def _lock(self) -> bool:
        """Lock the run until the transaction ends. False if it has changed since it was read."""
        live = self.live
        unchanged = LiveRun.objects.filter(
            pk=live.pk, version=live.version, run__message_count=live.run.message_count
        )
        return unchanged.select_for_update().exists()

    def _reloaded(self) -> LiveRun | None:
        """None if the run was deleted meanwhile."""
        row = under(self._gateway.project, self._name).filter(pk=self.live.pk)
        if not row.update(version=F("version") + 1):
            return None
        return row.select_for_update(of=("self", "run")).first()

    def _save(self) -> None:
        self.live.version, self.live.active_at = self.live.version + 1, timezone.now()
        self.live.save(update_fields=[*STATE, "version", "active_at"])


def _checkpoint(live: LiveRun, followed: Followed) -> Checkpoint | None:
    """A request that ends with new words from the user may be a side call: "now give it a title".

    Only the next request can tell, by going on without those words and their reply.
    """
    asked = next((m for m in reversed(followed.added) if m.role != "system"), None)
    if asked is None or asked.role != "user" or asked.source_step is None:
        return None
    if followed.compaction:
        return Checkpoint(live.ledger, live.run.message_count, followed.compaction)
    return Checkpoint(followed.ledger.until(asked.source_step), asked.source_step)
