"""Who said what, as plain values."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Speaker(NamedTuple):
    origin: str
    name: str

    @property
    def is_person(self) -> bool:
        return self.origin == "person"


class PivotOpinion(NamedTuple):
    """Of several pivots by one speaker only the earliest counts, so marking many wins nothing."""

    turn: int | None
    category: str = ""
    from_suggestion: bool = False
    saw_a_draft: bool = False
    """A person gave it while a model's draft was in view, so it is no fair test of a model."""


Scores = tuple[float, ...]
"""One for each of `CRITERIA`."""


@dataclass
class Opinions:
    verdicts: dict[int, dict[Speaker, PivotOpinion]] = field(default_factory=dict)
    """By run."""
    turn_counts: dict[int, int] = field(default_factory=dict)
    ratings: dict[int, dict[Speaker, Scores]] = field(default_factory=dict)
    """By recall."""

    def add_verdict(
        self, run: int, turn_count: int, speaker: Speaker, verdict: PivotOpinion
    ) -> None:
        self.turn_counts[run] = turn_count
        said = self.verdicts.setdefault(run, {})
        earlier = said.setdefault(speaker, verdict)
        if verdict.turn is not None and (earlier.turn is None or verdict.turn < earlier.turn):
            said[speaker] = verdict

    def add_rating(self, recall: int, speaker: Speaker, scores: Scores) -> None:
        self.ratings.setdefault(recall, {})[speaker] = scores

    @property
    def speakers(self) -> list[Speaker]:
        return sorted(set[Speaker]().union(*self.verdicts.values(), *self.ratings.values()))
