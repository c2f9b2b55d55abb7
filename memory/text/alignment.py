"""Two attempts side by side: which of their turns go together, and where they part."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

import msgspec

from memory.text.steps import steps_of
from memory.transcript import Turn

Likeness = Literal["same", "words", "result", "arguments", "step", "alone"]
"""What differs: nothing, only the wording, what the same call returned, a call's arguments, the
whole step, or that one run has no such turn."""


class Move(NamedTuple):
    """What it takes to align a turn. Texts are kept as hashes, so a long run stays small."""

    turn: int
    kind: int
    """The tools that it calls, or else who speaks."""
    act: int
    """Its calls with their arguments, or else its words."""
    result: int
    text: int
    has_calls: bool
    changes: bool


class Pair(NamedTuple):
    left: Move | None
    right: Move | None

    @property
    def likeness(self) -> Likeness:
        left, right = self
        if left is None or right is None:
            return "alone"
        if left.kind != right.kind:
            return "step"
        if left.has_calls and left.act != right.act:
            return "arguments"
        if left.result != right.result:
            return "result"
        return "same" if left.text == right.text else "words"

    @property
    def acts_differently(self) -> bool:
        """Two attempts seldom choose the same words, so only their calls count."""
        has_calls = any(move.has_calls for move in self if move)
        return has_calls and self.likeness in ("arguments", "step", "alone")

    @property
    def changes_differently(self) -> bool:
        return self.acts_differently and any(move.changes for move in self if move)


def align(left: Iterable[Turn], right: Iterable[Turn]) -> list[Pair]:
    """Every turn of both runs, once and in order. The two openings always go together."""
    ours, theirs = list(map(_move, left)), list(map(_move, right))
    return [Pair(ours[0], theirs[0]), *_paired(ours[1:], theirs[1:], ("act", "kind"))]


def partings(pairs: Sequence[Pair]) -> list[int]:
    """The positions at which the runs act differently or, if they never do, differ at all."""
    acts = [position for position, pair in enumerate(pairs) if pair.acts_differently]
    return acts or [position for position, pair in enumerate(pairs) if pair.likeness != "same"]


def differing_arguments(left: Turn, right: Turn) -> list[str]:
    """The names of the arguments in which two turns' calls to the same tools differ."""
    names: list[str] = []
    for one, other in zip(left.tool_calls, right.tool_calls, strict=True):
        ours, theirs = one.arguments, other.arguments
        if isinstance(ours, dict) and isinstance(theirs, dict):
            names += [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return list(dict.fromkeys(names))


def _paired(left: Sequence[Move], right: Sequence[Move], keys: Sequence[str]) -> Iterator[Pair]:
    """Match as many moves as can be by the first key, then the gaps between them by the next."""
    from rapidfuzz.distance import Indel

    if not (keys and left and right):
        yield from map(Pair._make, zip_longest(left, right))
        return
    ours, theirs = ([getattr(move, keys[0]) for move in side] for side in (left, right))
    left_done = right_done = 0
    # The last block is an empty one at the end of both.
    for block in Indel.editops(ours, theirs).as_matching_blocks():
        yield from _paired(left[left_done : block.a], right[right_done : block.b], keys[1:])
        left_done, right_done = block.a + block.size, block.b + block.size
        yield from map(Pair, left[block.a : left_done], right[block.b : right_done])


def _move(turn: Turn) -> Move:
    steps = list(steps_of(turn))
    speaker = turn.messages[0].speaker if turn.number else ""
    kind = (speaker, *(call.name for call in turn.tool_calls))
    # A shell tool's other arguments, such as a description, say nothing of what it does.
    commands = {id(step.call): step.command for step in steps}
    act = [
        commands.get(id(call)) or msgspec.json.encode(call.arguments, order="sorted")
        for call in turn.tool_calls
    ] or [message.content for message in turn.messages[:1]]
    return Move(
        turn.number,
        kind=hash(kind),
        act=hash((kind, *act)),
        result=hash(tuple(step.result for step in steps)),
        text=hash(turn.text),
        has_calls=bool(turn.tool_calls),
        changes=any(step.changes for step in steps),
    )
