"""What the labels of a run, once merged, say about each of its events."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from annotation.datasets.material import LabelSnapshot
from annotation.datasets.merge import deciding, majority, mean_rating
from annotation.kinds import MissedReminder, NoPivot, Pivot, Preference, Rating

Standing = Literal["approved", "rejected", "preferred", "passed over", "tied", "unreviewed"]
STANDINGS: dict[bool | None, Standing] = {True: "approved", False: "rejected", None: "tied"}


class Judgement(Struct, frozen=True):
    standing: Standing = "unreviewed"
    """Of the engine's own reply."""
    reviews: Sequence[LabelSnapshot] = ()
    """The labels that decided the standing."""
    corrections: Sequence[LabelSnapshot] = ()
    reminders: Sequence[LabelSnapshot] = ()
    """Pivots and missed reminders: labels that say what should have been said here."""


class Contest(Struct, frozen=True):
    """Two recalls that reviewers compared. There is no winner when they are evenly split."""

    winner: int | None
    loser: int | None
    reviews: Sequence[LabelSnapshot]


class Verdicts:
    def __init__(self, reviews: Sequence[LabelSnapshot], min_rating: float) -> None:
        self.outranked = 0
        """How many written reminders and corrections the merge rule set aside."""
        self.contests = list(_contests(reviews))
        self.events = self._by_preference() | self._by_own_labels(reviews, min_rating)
        pivots = self._standing_pivots(reviews)
        self.pivot_turns = {max(pivot.turn or 0, 1) for pivot in pivots}
        self.pivots_without_reminder = sum(not written_text(pivot) for pivot in pivots)
        self.pivot_reminders = self._reminders_by_turn(pivots)

    def _by_own_labels(
        self, reviews: Sequence[LabelSnapshot], min_rating: float
    ) -> dict[int, Judgement]:
        by_event = defaultdict(list)
        for review in reviews:
            if review.event is not None and not isinstance(review.body, Preference):
                by_event[review.event].append(review)
        return {
            event: _judge(self._deciding(labels), min_rating) for event, labels in by_event.items()
        }

    def _by_preference(self) -> dict[int, Judgement]:
        margins: Counter[int] = Counter()
        reviews: dict[int, list[LabelSnapshot]] = defaultdict(list)
        for contest in self.contests:
            for event, points in ((contest.winner, 1), (contest.loser, -1)):
                if event is not None:
                    margins[event] += points
                    reviews[event] += contest.reviews
        return {
            event: Judgement(
                "preferred" if margin > 0 else "passed over" if margin else "tied", reviews[event]
            )
            for event, margin in margins.items()
        }

    def _standing_pivots(self, reviews: Sequence[LabelSnapshot]) -> list[LabelSnapshot]:
        """Once a run is adjudicated, only pivots at the turns that were upheld remain."""
        pivots = [review for review in reviews if isinstance(review.body, Pivot)]
        finals = [r for r in reviews if r.final and isinstance(r.body, Pivot | NoPivot)]
        upheld = {final.turn for final in finals}
        overruled = [pivot for pivot in pivots if finals and pivot.turn not in upheld]
        self.outranked += sum(bool(written_text(pivot)) for pivot in overruled)
        return [pivot for pivot in pivots if not finals or pivot.turn in upheld]

    def _reminders_by_turn(self, pivots: Sequence[LabelSnapshot]) -> dict[int, list[LabelSnapshot]]:
        by_turn = defaultdict(list)
        for pivot in filter(written_text, pivots):
            # Turn 0 is not the agent's, so the earliest place for a reminder is before turn 1.
            by_turn[max(pivot.turn or 0, 1)].append(pivot)
        return {turn: self._deciding(labels) for turn, labels in by_turn.items()}

    def _deciding(self, reviews: Sequence[LabelSnapshot]) -> list[LabelSnapshot]:
        counted = deciding(reviews)
        self.outranked += sum(bool(written_text(r)) for r in reviews if r not in counted)
        return counted


def written_text(review: LabelSnapshot) -> str:
    """The reminder or correction that a label holds, if any."""
    return (getattr(review.body, "reminder", "") or getattr(review.body, "correction", "")).strip()


def _judge(reviews: list[LabelSnapshot], min_rating: float) -> Judgement:
    body = reviews[0].body
    if isinstance(body, MissedReminder):
        return Judgement(reminders=reviews)
    if isinstance(body, Rating):
        approved: bool | None = mean_rating(reviews) >= min_rating
    else:
        approved = majority(getattr(r.body, "verdict", "") in ("good", "helpful") for r in reviews)
    return Judgement(STANDINGS[approved], reviews, list(filter(written_text, reviews)))


def _contests(reviews: Sequence[LabelSnapshot]) -> Iterator[Contest]:
    by_pair = defaultdict(list)
    for review in reviews:
        if isinstance(review.body, Preference):
            by_pair[frozenset((review.event, review.other_event))].append(review)
    for counted in map(deciding, by_pair.values()):
        first, second = counted[0].event, counted[0].other_event
        first_wins = majority(review.event == first for review in counted)
        places = {True: (first, second), False: (second, first), None: (None, None)}[first_wins]
        yield Contest(*places, counted)
