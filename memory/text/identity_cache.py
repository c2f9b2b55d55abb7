"""Remembering what was read from a turn or a bank, since several requests see the same one."""

from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class IdentityCache(Generic[K, V]):
    """Keyed by identity: hashing a turn would cost as much as reading it."""

    def __init__(self, read: Callable[[K], V], capacity: int = 512) -> None:
        self._read = read
        self._capacity = capacity
        self._kept: dict[int, tuple[K, V]] = {}

    def __call__(self, key: K) -> V:
        # Holding the key keeps its id from being reused. Reinserting makes it the newest.
        entry = self._kept.pop(id(key), None) or (key, self._read(key))
        self._kept[id(key)] = entry
        if len(self._kept) > self._capacity:
            self._kept = dict(list(self._kept.items())[-self._capacity // 2 :])
        return entry[1]
