"""The model calls and tool calls of a trace, whichever tracer recorded them."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memory.files import limits
from memory.transcript import Message, Usage


@dataclass(frozen=True)
class ModelStep:
    position: int | None
    time: datetime | None
    inputs: list[Message]
    outputs: list[Message]
    usage: Usage | None = None
    speaker: str = ""

    @property
    def is_fresh(self) -> bool:
        """The call starts a conversation: its history holds no reply."""
        return bool(self.inputs) and all(m.role in ("system", "user") for m in self.inputs)


@dataclass(frozen=True)
class ToolStep:
    position: int | None
    time: datetime | None
    ended: datetime | None
    name: str
    call_id: str
    arguments: Any
    result: Any
    failed: bool = False


def in_order(steps: Sequence[ModelStep | ToolStep]) -> list[ModelStep | ToolStep]:
    """Steps without a time keep their order."""
    fresh = (step for step in steps if isinstance(step, ModelStep) and step.is_fresh)
    openings = sorted(_seconds(step.time) for step in fresh)
    return sorted(steps, key=lambda step: _place(step, openings))


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _place(step: ModelStep | ToolStep, openings: list[float]) -> float:
    """Ends are often logged late, so they count only for a tool that runs an agent of its own."""
    start = _seconds(step.time)
    if isinstance(step, ToolStep) and step.ended:
        end = _seconds(step.ended)
        return end if bisect(openings, start) < bisect(openings, end) else start
    return start


def silent_calls(
    times: dict[str, datetime | None], read: dict[str, ModelStep], parents: dict[str, str]
) -> int:
    """How many model calls, given with their starts, left nothing that any other step repeats."""
    around = {up for key in read for up in ancestors(key, parents)}
    histories = (_seconds(step.time) for step in read.values() if step.inputs and not step.is_fresh)
    last_history = max(histories, default=-1)
    return sum(
        key not in read
        and key not in around
        and _seconds(time) > last_history
        and read.keys().isdisjoint(ancestors(key, parents))
        for key, time in times.items()
    )


def ancestors(key: str, parents: dict[str, str]) -> list[str]:
    """Nearest first. The depth is bounded, as ids in a file can form a circle."""
    found: list[str] = []
    while (key := parents.get(key, "")) and len(found) < limits.NESTING:
        found.append(key)
    return found
