"""The rows of a comparison that are in the page, and the ways to the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

ROWS_SHOWN = 20
CELLS = 100


@dataclass
class ComparisonWindow:
    count: int
    differences: Sequence[int]
    """The rows at which the two sides differ, in order."""
    first: int

    @classmethod
    def at(cls, row: int | None, count: int, differences: Sequence[int]) -> "ComparisonWindow":
        """Unless a row is asked for, it opens at the first difference."""
        first = next(iter(differences), 0) if row is None else row
        return cls(count, differences, max(min(first, count - 1), 0))

    @property
    def rows(self) -> range:
        return range(self.first, min(self.first + ROWS_SHOWN, self.count))

    @property
    def earlier(self) -> int:
        return max(self.first - ROWS_SHOWN, 0)

    @property
    def remaining(self) -> int:
        return self.count - self.rows.stop

    @property
    def previous_difference(self) -> int | None:
        return max((row for row in self.differences if row < self.first), default=None)

    @property
    def next_difference(self) -> int | None:
        return min((row for row in self.differences if row > self.first), default=None)

    def overview(self) -> list[tuple[int, bool, bool]]:
        """For each stretch of rows: where it leads, whether it differs, and whether it is open."""
        size = ceil(self.count / CELLS) or 1
        firsts = {row // size: row for row in reversed(self.differences)}
        return [
            (firsts.get(cell, cell * size), cell in firsts, cell == self.first // size)
            for cell in range(ceil(self.count / size))
        ]
