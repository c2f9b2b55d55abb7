"""Remembering what was read from a turn, since several requests see the same turn."""

from collections.abc import Callable
from typing import Generic, TypeVar

from memory.transcript import Turn

T = TypeVar("T")
CAPACITY = 512


class TurnCache(Generic[T]):
    """Keyed by identity: hashing a turn would cost as much as reading it."""

    def __init__(self, read: Callable[[Turn], T]) -> None:
        self._read = read
        self._kept: dict[int, tuple[Turn, T]] = {}

    def __call__(self, turn: Turn) -> T:
        # Holding the turn keeps its id from being reused. Reinserting makes it the newest.
        entry = self._kept.pop(id(turn), None) or (turn, self._read(turn))
        self._kept[id(turn)] = entry
        if len(self._kept) > CAPACITY:
            self._kept = dict(list(self._kept.items())[-CAPACITY // 2 :])
        return entry[1]
