"""The `recorded` policy: what the agent really had before a turn, as far as its log tells.

It reads a finished record and decides nothing, so it is not among those that a memory can follow.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memory.events import AnyEvent, Compaction, Intervention, Recall
from memory.state.context import paired
from memory.transcript import Message, Turn

RECORDED = "recorded"


class Held(NamedTuple):
    """One of the run's messages, with where it stands."""

    position: int
    turn: int
    message: Message


class RecordedContext(NamedTuple):
    messages: tuple[Message, ...]
    """From turn 0 on, with any summary and reminder as `user` messages marked `from_harness`."""
    held: tuple[Held, ...]
    """The run's own messages among them."""
    dropped: tuple[Held, ...]
    """What compactions had taken away."""
    doubts: tuple[Compaction, ...]
    """Compactions whose extent is not known. With any, the agent had less than `messages`."""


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
    gone = {held.position for one in compactions for held in dropped_by(one, everything)}
    held = [one for one in everything if one.position not in gone]
    messages = [one.message for one in held]
    if compactions and (summary := _unsaid(compactions[-1].summary, messages)):
        gaps = (n for n, one in enumerate(everything) if one.position in gone and one.turn)
        gap = everything[next(gaps, -1)].position if everything else 0
        messages.insert(sum(one.position <= gap for one in held), _note(summary))
    given = [_unsaid(_given(event), messages) for event in events if event.turn == turn]
    return RecordedContext(
        (*paired(messages), *map(_note, filter(None, given))),
        tuple(held),
        tuple(one for one in everything if one.position in gone),
        tuple(one for one in compactions if not one.known),
    )


def placed(turns: Iterable[Turn]) -> list[Held]:
    messages = ((turn.number, message) for turn in turns for message in turn.messages)
    return [Held(position, *pair) for position, pair in enumerate(messages)]


def dropped_by(compaction: Compaction, messages: Sequence[Held]) -> Iterator[Held]:
    """Those of the messages that are known to be gone after it."""
    if not compaction.known:
        return iter(())
    if compaction.position is not None:
        kept, position = set(compaction.kept), compaction.position
        return (one for one in messages if one.position < position and one.position not in kept)
    span = range(max(compaction.first_turn, 1), compaction.last_turn + 1)
    # The turn just before it may end in a request that the agent had yet to answer.
    return (
        one
        for one in messages
        if one.turn in span and not (one.turn == compaction.turn - 1 and one.message.role == "user")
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
