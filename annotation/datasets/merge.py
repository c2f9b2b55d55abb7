"""How several reviewers' labels on one thing become one judgement."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from annotation.datasets.material import LabelSnapshot
from annotation.kinds import CRITERIA

MERGE_RULE = (
    "An adjudicator's final label wins. Otherwise people's labels outrank imported ones, and "
    "those outrank a model's; ranks are never mixed. Within a rank, each criterion of a "
    "rating is averaged and must pass by itself, "
    "verdicts and preferences go by majority with a tie left out, and each distinct reminder or "
    "correction becomes a row of its own. Where two replays wrote the same thing, a reviewer's "
    "latest label counts for both."
)
OUTRANKED = "label outranked under the merge rule"
TIED = "reviewers are evenly split"

RANKS = {"person": 1, "import": 2, "model": 3}


def rank(review: LabelSnapshot) -> int:
    return 0 if review.final else RANKS[review.origin]


def deciding(reviews: Sequence[LabelSnapshot]) -> list[LabelSnapshot]:
    """Of the labels on one thing, those that count."""
    best = min(map(rank, reviews), default=0)
    return [review for review in reviews if rank(review) == best]


def latest(reviews: Sequence[LabelSnapshot]) -> list[LabelSnapshot]:
    """Of the labels on equal events, each reviewer's on the event that they judged last."""
    in_order = sorted(
        reviews, key=lambda r: (r.updated_at.timestamp() if r.updated_at else 0, r.id)
    )
    last = {(r.origin, r.reviewer, r.final): r.event for r in in_order}
    return [r for r in reviews if r.event == last[r.origin, r.reviewer, r.final]]


def weakest_criterion(ratings: Sequence[LabelSnapshot]) -> float:
    return min(fmean(getattr(r.body, criterion) for r in ratings) for criterion in CRITERIA)


def majority(votes: Iterable[bool]) -> bool | None:
    tally = Counter(votes)
    return None if tally[True] == tally[False] else tally[True] > tally[False]
