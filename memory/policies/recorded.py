"""The `recorded` policy: what the agent really had before a turn, as far as its log tells.

It reads a finished record and decides nothing, so it is not among those that a memory can follow.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from memory.events import AnyEvent, Compaction, Intervention, Recall
from memory.state.context import Context, paired
from memory.text.compactions import Placed, drops, placed
from memory.transcript import Message, Turn

RECORDED = "recorded"


class RecordedContext(NamedTuple):
    messages: tuple[Message, ...]
    """From turn 0 on, with any summary and reminder as `user` messages marked `from_harness`."""
    held: tuple[Placed, ...]
    """The run's own messages among them."""
    dropped: tuple[Placed, ...]
    """What compactions had taken away."""
    doubts: tuple[Compaction, ...]
    """Compactions whose extent is not known. With any, the agent had less than `messages`."""
    stand_in: Literal["cue", "summary", "gone"] = "gone"
    """What the agent had in place of the dropped messages."""


def recorded_context(
    turns: Sequence[Turn], events: Iterable[AnyEvent], turn: int
) -> RecordedContext:
    """`turns` are the run's from 0, unseen messages included, and `events` its recorded ones."""
    events = [event for event in events if event.turn <= turn]
    compactions = [event for event in events if isinstance(event, Compaction)]
    everything = [held for held in placed(turns[:turn]) if _was_there(held.message, turn)]
    # One that lists what it kept leaves no doubt about those before it.
    exact = (n for n, one in enumerate(compactions) if one.known and one.position is not None)
    compactions = compactions[max(exact, default=0) :]
    gone = {held.position for one in compactions for held in drops(one, everything)}
    held = [one for one in everything if one.position not in gone]
    messages = [one.message for one in held]
    latest_summary = compactions[-1].summary if compactions else ""
    if summary := _unsaid(latest_summary, messages):
        gaps = (n for n, one in enumerate(everything) if one.position in gone and one.turn)
        gap = everything[next(gaps, -1)].position if everything else 0
        messages.insert(sum(one.position <= gap for one in held), _note(summary))
    latest = [one.message for one in held if one.turn == turn - 1]
    given = [_unsaid(_given(event), latest) for event in events if event.turn == turn]
    return RecordedContext(
        (*paired(messages), *map(_note, filter(None, given))),
        tuple(held),
        tuple(one for one in everything if one.position in gone),
        tuple(one for one in compactions if not one.known),
        "summary" if latest_summary else "gone",
    )


def live_context(turns: Sequence[Turn], context: Context, has_pages: bool) -> RecordedContext:
    """The same for a run whose context Cuebook's own memory made, from that context."""
    shown = {0, *(turn.number for turn in context.view.turns)}
    everything = placed(turns)
    return RecordedContext(
        context.messages,
        tuple(one for one in everything if one.turn in shown),
        tuple(one for one in everything if one.turn not in shown),
        (),
        "gone" if not context.view.head else "cue" if has_pages else "summary",
    )


def _was_there(message: Message, turn: int) -> bool:
    return not message.unseen or turn <= message.seen_until


def _given(event: AnyEvent) -> str:
    return (event.text or "") if isinstance(event, Intervention | Recall) else ""


def _unsaid(text: str, messages: Sequence[Message]) -> str:
    """The text, unless the log has it in the messages already."""
    start = text.strip().partition("\n\n")[0]
    is_said = any(start in m.content for m in messages if m.role != "assistant")
    return "" if is_said else text


def _note(text: str) -> Message:
    return Message("user", text, from_harness=True)
