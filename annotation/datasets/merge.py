"""How several reviewers' labels on one thing become one judgement."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from annotation.datasets.material import LabelSnapshot
from annotation.kinds import CRITERIA

MERGE_RULE = (
    "An adjudicator's final label wins. Otherwise people's labels outrank imported ones, and "
    "those outrank a model's; ranks are never mixed. Within a rank, ratings are averaged, "
    "verdicts and preferences go by majority with a tie left out, and each distinct reminder or "
    "correction becomes a row of its own."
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


def mean_rating(ratings: Iterable[LabelSnapshot]) -> float:
    return fmean(getattr(rating.body, criterion) for rating in ratings for criterion in CRITERIA)


def majority(votes: Iterable[bool]) -> bool | None:
    tally = Counter(votes)
    return None if tally[True] == tally[False] else tally[True] > tally[False]
