"""Agreement among people, and between people and each model or imported source."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean, multimode
from typing import NamedTuple, TypeVar

from annotation.agreement.alpha import Alpha, alpha_of
from annotation.agreement.opinions import Opinions, PivotOpinion, Scores, Speaker
from annotation.agreement.pivots import PivotAgreement, PivotPairs, pivot_agreement
from annotation.kinds import CRITERIA

DEFAULT_K = 2

Said = TypeVar("Said")


class Agreement(NamedTuple):
    relevance: Alpha
    coverage: Alpha
    consistency: Alpha
    category: Alpha
    pivot: PivotAgreement

    @property
    def ratings(self) -> dict[str, Alpha]:
        return {criterion: getattr(self, criterion) for criterion in CRITERIA}

    @property
    def is_empty(self) -> bool:
        return not (self.relevance.count or self.pivot.count)


class Standing(NamedTuple):
    """One speaker against the people other than them."""

    speaker: Speaker
    runs: int
    recalls: int
    agreement: Agreement
    offset: float | None
    """By how many points their ratings lie above those people's, on average."""


def among(opinions: Opinions, origin: str, k: int = DEFAULT_K) -> Agreement:
    """People, models and imports are never pooled, so `origin` names one of them."""
    verdicts = {run: _of_origin(said, origin) for run, said in opinions.verdicts.items()}
    runs = (
        PivotPairs(opinions.turn_counts[run], list(combinations([v.turn for v in said], 2)))
        for run, said in verdicts.items()
    )
    categories = ([v.category for v in said if v.category] for said in verdicts.values())
    ratings = [_of_origin(said, origin) for said in opinions.ratings.values()]
    return Agreement(*_alphas(ratings), alpha_of(categories, "nominal"), pivot_agreement(runs, k))


def against_people(opinions: Opinions, speaker: Speaker, k: int = DEFAULT_K) -> Standing:
    """Ratings are set against the people's mean, and verdicts against each person's.

    A model's verdicts meet only those of people who were blind to drafts.
    """
    verdicts = [
        (run, own, [one for one in theirs if not (speaker.origin == "model" and one.saw_a_draft)])
        for run, own, theirs in _with_people(opinions.verdicts, speaker)
    ]
    runs = (
        PivotPairs(opinions.turn_counts[run], [(own.turn, other.turn) for other in theirs])
        for run, own, theirs in verdicts
    )
    categories = (
        (own.category, usual)
        for _, own, theirs in verdicts
        if own.category and (usual := _usual_category(theirs))
    )
    rated = list(_with_people(opinions.ratings, speaker))
    pairs = [
        (own, tuple(map(fmean, zip(*theirs, strict=True)))) for _, own, theirs in rated if theirs
    ]
    agreement = Agreement(
        *_alphas(pairs), alpha_of(categories, "nominal"), pivot_agreement(runs, k)
    )
    offset = fmean(fmean(own) - fmean(theirs) for own, theirs in pairs) if pairs else None
    return Standing(speaker, len(verdicts), len(rated), agreement, offset)


def anchored_runs(opinions: Opinions) -> int:
    """Runs on which two or more people accepted one suggestion. Their agreement means less."""
    accepted = (
        [verdict.turn for verdict in _of_origin(said, "person") if verdict.from_suggestion]
        for said in opinions.verdicts.values()
    )
    return sum(len(set(turns)) < len(turns) for turns in accepted)


def _alphas(items: Sequence[Sequence[Scores]]) -> tuple[Alpha, Alpha, Alpha]:
    relevance, coverage, consistency = (
        alpha_of(([scores[column] for scores in item] for item in items), "interval")
        for column in range(len(CRITERIA))
    )
    return relevance, coverage, consistency


def _of_origin(said: Mapping[Speaker, Said], origin: str) -> list[Said]:
    return [opinion for speaker, opinion in said.items() if speaker.origin == origin]


def _with_people(
    things: Mapping[int, Mapping[Speaker, Said]], speaker: Speaker
) -> Iterator[tuple[int, Said, list[Said]]]:
    for thing, said in things.items():
        if speaker in said:
            theirs = [said[other] for other in said if other.is_person and other != speaker]
            yield thing, said[speaker], theirs


def _usual_category(verdicts: Sequence[PivotOpinion]) -> str:
    """The category that most chose. A tie gives none."""
    usual = multimode(verdict.category for verdict in verdicts if verdict.category)
    return usual[0] if len(usual) == 1 else ""
