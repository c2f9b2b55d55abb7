"""What the labels of a run, once merged, say about each of its events."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from annotation.datasets.material import KeptReplay, LabelSnapshot
from annotation.datasets.merge import deciding, latest, majority, weakest_criterion
from annotation.datasets.recipe import Recipe
from annotation.kinds import MissedReminder, NoPivot, Pivot, Preference, Rating, Rejection
from memory.events import AnyEvent, Intervention, Page, Recall

Standing = Literal["approved", "rejected", "preferred", "passed over", "tied", "unreviewed"]
STANDINGS: dict[bool | None, Standing] = {True: "approved", False: "rejected", None: "tied"}


class Judgement(Struct, frozen=True):
    standing: Standing = "unreviewed"
    """Of the engine's own reply."""
    reviews: Sequence[LabelSnapshot] = ()
    """The labels that decided the standing."""
    corrections: Sequence[LabelSnapshot] = ()
    reminders: Sequence[LabelSnapshot] = ()
    """Labels that say what should have been said in place of a silence."""

    @property
    def wants_reminder(self) -> bool:
        return bool(self.reminders or self.corrections) or self.standing in ("approved", "tied")


class Contest(Struct, frozen=True):
    """Two recalls that reviewers compared. There is no winner when they are evenly split."""

    winner: int | None
    loser: int | None
    reviews: Sequence[LabelSnapshot]


class Verdicts:
    def __init__(self, reviews: Sequence[LabelSnapshot], recipe: Recipe) -> None:
        self._reviews, self._min_rating = reviews, recipe.min_rating
        self.outranked = 0
        """How many written reminders and corrections the merge rule set aside."""
        self.contests = list(_contests(reviews))
        standing = self._standing_pivots(reviews)
        self.pivot_turns = set(map(turn_of, standing))
        self.pivots = [
            pivot
            for turn in sorted(self.pivot_turns)
            for pivot in self._teaching([one for one in standing if turn_of(one) == turn])
        ]

    def of_events(self, replays: Sequence[KeptReplay]) -> dict[int, Judgement]:
        """By the event's id. Events that say the same share their labels, whatever their replay."""
        by_event = defaultdict(list)
        for review in self._reviews:
            if review.event is not None and not isinstance(review.body, Preference):
                by_event[review.event].append(review)
        equals = defaultdict(list)
        for kept in (kept for replay in replays for kept in replay.events) if by_event else ():
            equals[_content(kept.event) or kept.id].append(kept.id)
        judgements = self._by_preference()
        for ids in equals.values():
            if labels := [label for event in ids for label in by_event.get(event, ())]:
                judgement = _judge(self._deciding(latest(labels)), self._min_rating)
                judgements |= dict.fromkeys(ids, judgement)
        return judgements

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
        """Once a run is adjudicated, only pivots at the turns that were upheld remain. A draft
        stands only until a person has decided."""
        verdicts = [review for review in reviews if isinstance(review.body, Pivot | NoPivot)]
        upheld = {verdict.turn for verdict in verdicts if verdict.final}
        rejected = {(r.drafted_by, r.turn) for r in reviews if isinstance(r.body, Rejection)}
        verdicts = [
            v for v in verdicts if v.origin != "model" or (v.reviewer, v.turn) not in rejected
        ]
        if any(verdict.origin == "person" for verdict in verdicts):
            verdicts = [verdict for verdict in verdicts if verdict.origin != "model"]
        pivots = [verdict for verdict in verdicts if isinstance(verdict.body, Pivot)]
        overruled = [pivot for pivot in pivots if upheld and pivot.turn not in upheld]
        self.outranked += sum(bool(written_text(pivot)) for pivot in overruled)
        return [pivot for pivot in pivots if pivot not in overruled]

    def _teaching(self, pivots: list[LabelSnapshot]) -> list[LabelSnapshot]:
        """Which of one turn's pivots give rows: people's, even without a reminder, else drafts."""
        confirmed = [pivot for pivot in pivots if pivot.origin != "model"] or pivots
        return self._deciding(list(filter(written_text, confirmed)) or confirmed)

    def _deciding(self, reviews: Sequence[LabelSnapshot]) -> list[LabelSnapshot]:
        counted = deciding(reviews)
        self.outranked += sum(bool(written_text(r)) for r in reviews if r not in counted)
        return counted


def turn_of(pivot: LabelSnapshot) -> int:
    """Turn 0 is not the agent's, so the earliest place for a reminder is before turn 1."""
    return max(pivot.turn or 0, 1)


def _content(event: AnyEvent) -> tuple[object, ...]:
    match event:
        case Intervention():
            return event.kind, event.turn, event.text
        case Recall():
            return event.kind, event.turn, event.intent, event.text
        case Page():
            return event.kind, event.first_turn, event.last_turn, event.span, event.cue
    return ()


def written_text(review: LabelSnapshot) -> str:
    """The reminder or correction that a label holds, if any."""
    return (getattr(review.body, "reminder", "") or getattr(review.body, "correction", "")).strip()


def _judge(reviews: list[LabelSnapshot], min_rating: float) -> Judgement:
    body = reviews[0].body
    if isinstance(body, MissedReminder):
        return Judgement(reminders=reviews)
    if isinstance(body, Rating):
        approved: bool | None = weakest_criterion(reviews) >= min_rating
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
