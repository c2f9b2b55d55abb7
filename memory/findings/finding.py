"""What a detector reports."""

from msgspec import Struct


class Finding(Struct, frozen=True):
    """Something noticed in hindsight. It may be a training target, and never part of a prompt."""

    kind: str
    """A key of `DETECTORS`."""
    turn: int
    text: str
    evidence: tuple[int, ...] = ()
    """The other turns that show it, the most telling first."""
