"""What the agent of a stored run really had in its context."""

from collections.abc import Sequence

from django.db import transaction
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.events import AnyEvent, Compaction, Intervention, Page
from memory.policies.recorded import RecordedContext, live_context, recorded_context
from memory.replays.lens import Lens, look_at_recorded
from memory.replays.replay import check_turn
from memory.store.models import Run, StoredEvent
from memory.store.turns import load_turns, stored_turns
from memory.transcript import Transcript, Turn


def recorded_events(run: Run) -> list[AnyEvent]:
    recorded = StoredEvent.objects.filter(replay__run=run, origin="recorded").order_by("pk")
    return list(recorded.values_list("event", flat=True))


def real_sizes(run: Run, turns: Sequence[Turn] | None = None) -> dict[int, int]:
    """By turn: the tokens that the model was sent, where the log reports them."""
    replies = (turn for turn in (load_turns(run) if turns is None else turns) if turn.number)
    usages = ((turn.number, turn.messages[0].usage) for turn in replies)
    return {number: used.prompt_tokens for number, used in usages if used and used.prompt_tokens}


def context_before(run: Run, turn: int, turns: Sequence[Turn] | None = None) -> RecordedContext:
    """Give `turns`, as `load_turns` returns them, if they are at hand."""
    turns = load_turns(run, last=turn) if turns is None else turns
    events = recorded_events(run)
    live = run.replays.filter(origin="recorded").exclude(policy__in=("", "none")).first()
    has_pages = any(isinstance(event, Page) and event.turn <= turn for event in events)
    if not (live and turn and (has_pages or live.policy != "sam")):
        return recorded_context(turns, events, turn)
    # Every page, recall and reminder is among the events, so the engine has nothing to write.
    memory = Memory.resume(live.settings, ExtractiveEngine(), turns[:turn], events)
    said = (e.text for e in events if isinstance(e, Intervention) and e.turn == turn)
    return live_context(turns[:turn], memory.prepare(next(said, None) or ""), has_pages)


def recorded_lens(run: Run, turn: int) -> Lens:
    turns = load_turns(run, last=turn)
    check_turn(turns, turn)
    return look_at_recorded(turns, turn, context_before(run, turn, turns))


@transaction.atomic
def refresh_context(run: Run, transcript: Transcript) -> None:
    """Take a log's word on what the agent still had. A rewind changes turns that are stored, and
    so does reading again a log that an earlier version imported."""
    messages = [message for turn in transcript.turns for message in turn.messages]
    if transcript.format != run.format or len(messages) != run.message_count:
        return
    changed = any(message.unseen for message in messages) and _mark_unseen(run, transcript.turns)
    if changed:  # What memory wrote from those messages no longer stands.
        run.replays.filter(origin="replayed").update(complete=False)
    if (changed or transcript.events) and (_mend_compactions(run, transcript.events) or changed):
        run.findings_cover = 0
        run.save(update_fields=["findings_cover"])


def _mark_unseen(run: Run, turns: Sequence[Turn]) -> bool:
    changed = False
    for stored, turn in zip(load_turns(run), turns, strict=False):
        marked = tuple(
            replace(old, unseen=new.unseen, seen_until=new.seen_until)
            for old, new in zip(stored.messages, turn.messages, strict=True)
        )
        if marked != stored.messages:
            stored_turns(run, turn.number, turn.number).update(messages=marked)
            changed = True
    return changed


def _mend_compactions(run: Run, events: Sequence[AnyEvent]) -> bool:
    wanted = {event.turn: event for event in events if isinstance(event, Compaction)}
    stored = StoredEvent.objects.filter(replay__run=run, origin="recorded", kind="compaction")
    changed = False
    for row in stored.filter(replay__policy="").order_by("pk"):
        if (event := wanted.pop(row.turn, None)) is None:
            row.delete()
        elif event != row.event:
            row.event = event
            row.save(update_fields=["event"])
        else:
            continue
        changed = True
    return changed
