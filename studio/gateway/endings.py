"""Writes the end of a live run. Only what the agent has not yet gone on from is ever replaced.

The caller holds the run's lock, and saves its `ledger` and `latest` afterwards.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from memory.events import AnyEvent
from memory.settings import MemorySettings
from memory.store.models import Replay, Run
from memory.store.replays import UNKNOWN_POLICY, append_events, remove_events, save_replay
from memory.store.turns import append_messages, cut_messages
from studio.gateway.models import LiveRun
from studio.gateway.protocol.history import shared_start
from studio.gateway.protocol.samples import Checkpoint, LatestRequest, ReplySample
from studio.gateway.starting import save_side_call


def show_sample(live: LiveRun, sample: ReplySample) -> None:
    """Make this the reply that the run shows for its latest request."""
    latest, earlier = live.latest, live.latest.samples[0].events if live.latest.samples else ()
    if latest.samples:
        cut_messages(live.run, latest.position)
    first_turn = live.run.turn_count + 1
    append_messages(live.run, sample.messages)
    if live.replay:
        shared = shared_start(earlier, sample.events)  # What memory did before either reply.
        remove_events(live.replay, earlier[shared:])
        append_events(live.replay, sample.events[shared:])
        _save_sizes(live.replay, first_turn, live.run.turn_count, sample.context_sizes)
    others = (other for other in latest.samples if other is not sample)
    live.latest = replace(latest, samples=(sample, *others))
    live.ledger = live.ledger.until(latest.position).then(sample.ledger)
    live.last_reply = sample.ledger.held[-1].meaning


def take_back(live: LiveRun, checkpoint: Checkpoint) -> None:
    """The latest request was a side call that carried the history. It becomes a run of its own."""
    messages, samples = cut_messages(live.run, checkpoint.position), live.latest.samples
    if samples:
        save_side_call(live, messages)
    if checkpoint.compaction:
        remove_events(agents_own_record(live.run), [checkpoint.compaction])
    if live.replay:
        events: Sequence[AnyEvent] = samples[0].events if samples else ()
        remove_events(live.replay, events)
        _save_sizes(live.replay, live.run.turn_count + 1, live.run.turn_count, {})
    live.ledger, live.latest = checkpoint.ledger, LatestRequest()


def agents_own_record(run: Run) -> Replay:
    """Kept apart from memory's events, or a policy would take a compaction for its own summary."""
    settings = MemorySettings(policy=UNKNOWN_POLICY)
    return save_replay(run, settings, "", (), origin="recorded", key="agent")


def _save_sizes(replay: Replay, first_turn: int, last_turn: int, sizes: dict[int, int]) -> None:
    kept = replay.context_sizes[:first_turn]
    replay.context_sizes = (*kept, *(sizes.get(n, 0) for n in range(len(kept), last_turn + 1)))
    replay.save(update_fields=["context_sizes"])
