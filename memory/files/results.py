"""The three things that reading a file can give."""

from dataclasses import dataclass, field

from memory.files.sources import Source
from memory.transcript import Transcript


@dataclass(frozen=True)
class Found:
    transcript: Transcript
    file: str
    line: int | None
    """Where the run's record starts. None when the run is the whole file."""
    source: Source = field(compare=False, repr=False)
    parts: tuple[Source, ...] = field(default=(), compare=False, repr=False)
    """Other files that were read into it, such as a continuation."""


@dataclass(frozen=True)
class Rejected:
    """A file or a record that could not be read. Its neighbours are read all the same."""

    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.reason}"


@dataclass(frozen=True)
class Skipped:
    """A sound file that is no run of its own."""

    file: str
    reason: str


Result = Found | Rejected | Skipped
