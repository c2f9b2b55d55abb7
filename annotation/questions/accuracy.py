"""How well each model answers each wording, on the runs that people have answered too."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from django.contrib.auth.models import User

from annotation.models import Answer, Question
from annotation.questions.access import answers_for
from annotation.questions.standing import standing_answers
from annotation.questions.values import NO_NUMBER
from memory.rollouts.statistics import rate
from memory.store.id_lists import as_subquery


class Proportion(NamedTuple):
    hits: int
    total: int
    share: float
    interval: tuple[float, float]
    """Clopper and Pearson's, at 95%."""


class ValueAccuracy(NamedTuple):
    value: str
    precision: Proportion | None
    """Of the runs for which the model gave this value, how many people gave it too."""
    recall: Proportion | None
    """Of the runs for which people gave it, how many the model did."""


class Accuracy(NamedTuple):
    version: int
    model: str
    agreement: Proportion | None
    values: list[ValueAccuracy]
    mean_error: float | None
    """For numbers, how far apart the two are."""


def accuracies(user: User, question: Question) -> list[Accuracy]:
    """The newest version first."""
    standing = standing_answers(user, question).items()
    truth = {run: one.value for run, one in standing if one.origin == Answer.Origin.PERSON}
    answers = answers_for(user, question.project).filter(
        question=question,
        origin=Answer.Origin.MODEL,
        version__gte=question.meaning_since,
        run__in=as_subquery(truth),
    )
    pairs = defaultdict(list)
    for answer in answers.order_by("-version", "credit").defer("explanation", "turns"):
        pairs[answer.version, answer.credit].append((answer.value, truth[answer.run_id]))
    return [_accuracy(question, *key, its) for key, its in pairs.items()]


def _accuracy(
    question: Question, version: int, model: str, pairs: Sequence[tuple[str, str]]
) -> Accuracy:
    values = [
        ValueAccuracy(
            value,
            _proportion([right == value for given, right in pairs if given == value]),
            _proportion([given == value for given, right in pairs if right == value]),
        )
        for value in question.values
    ]
    numbers = [pair for pair in pairs if not question.values and NO_NUMBER not in pair]
    error = fmean(abs(float(given) - float(right)) for given, right in numbers) if numbers else None
    agreement = _proportion([given == right for given, right in pairs])
    return Accuracy(version, model, agreement, values, error)


def _proportion(trials: Sequence[bool]) -> Proportion | None:
    if not trials:
        return None
    estimate = rate(list(map(float, trials)))
    return Proportion(sum(trials), len(trials), estimate.mean, (estimate.low, estimate.high))
