"""Runs as this process left them, so that a request need not read and count every turn again.

The database stays the truth: a run that is not here, or that has moved on, is rebuilt from it.
"""

import threading
from typing import NamedTuple

from memory.core import Memory
from memory.transcript import Turn
from studio.gateway.models import LiveRun

MAX_RUNS = 100
MAX_TOKENS = 10_000_000


class Warm(NamedTuple):
    turns: list[Turn]
    memory: Memory | None
    """It has observed all but the last turn, whose results are still to come."""


class _Kept(NamedTuple):
    state: tuple[int, int]
    tokens: int
    warm: Warm


_kept: dict[str, _Kept] = {}
_lock = threading.Lock()


def keep(live: LiveRun, warm: Warm) -> None:
    tokens = live.run.opening_tokens + live.run.tokens
    with _lock:
        _kept[live.run.source_id] = _Kept(_state(live), tokens, warm)
        while len(_kept) > MAX_RUNS or sum(kept.tokens for kept in _kept.values()) > MAX_TOKENS:
            del _kept[next(iter(_kept))]


def take(live: LiveRun) -> Warm | None:
    """Only one request gets it, so no two threads ever share a memory."""
    with _lock:
        kept = _kept.pop(live.run.source_id, None)
    return kept.warm if kept and kept.state == _state(live) else None


def _state(live: LiveRun) -> tuple[int, int]:
    return live.version, live.run.message_count
