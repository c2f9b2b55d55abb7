"""How a prompt's tokens are shared out."""

from typing import NamedTuple

from memory.llm.spec import ModelSpec

MOST_QUOTED = 80_000
"""Where a model's context is not configured. It leaves room in the usual 128,000."""
MOST_WRITTEN = 2_000


class Room(NamedTuple):
    turns: int
    grade: int
    aside: int
    """For each of the guidelines, the examples, and the opening beside a later part."""
    reply: int

    @classmethod
    def of(cls, spec: ModelSpec) -> "Room":
        quoted = spec.room_for(MOST_QUOTED)
        return cls(quoted * 3 // 4, quoted // 10, quoted // 14, min(MOST_WRITTEN, quoted // 3))
