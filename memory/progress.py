"""How long work reports its progress and learns that it should stop."""

from typing import Protocol


class Cancelled(Exception):
    """Raised by a progress callback when the work is no longer wanted."""


class Progress(Protocol):
    def __call__(self, done: int, total: int | None = None, note: str = "") -> None:
        """Report `done` of `total` units. Cheap enough to call often. May raise `Cancelled`."""


def no_progress(done: int, total: int | None = None, note: str = "") -> None:
    """The callback for work that nobody watches."""
