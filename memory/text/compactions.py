"""Which of a run's messages a compaction took out of the context."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memory.events import Compaction
from memory.transcript import Message, Turn


class Placed(NamedTuple):
    """One of the run's messages, with where it stands."""

    position: int
    turn: int
    message: Message


def placed(turns: Iterable[Turn]) -> list[Placed]:
    """`turns` are the run's from 0, unseen messages included, since positions count those."""
    messages = ((turn.number, message) for turn in turns for message in turn.messages)
    return [Placed(position, *pair) for position, pair in enumerate(messages)]


def drops(compaction: Compaction, messages: Sequence[Placed]) -> Iterator[Placed]:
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
