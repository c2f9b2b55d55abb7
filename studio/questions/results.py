"""What the pages show of a question's answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.contrib.auth.models import User

from annotation.models import Answer, Question
from annotation.questions.accuracy import accuracies
from annotation.questions.standing import (
    StandingAnswer,
    answers_on,
    standing_answers,
    tallies,
    value_groups,
)
from annotation.selection.listing import Listing
from memory.store.models import Batch, Run

BATCHES_SHOWN = 4


class AnswerRow(NamedTuple):
    question: Question
    run: Run
    answers: Sequence[Answer]
    """The one that stands comes first."""
    own: Answer | None


class AnswerBar(NamedTuple):
    runs: int
    share: float
    by_people: int
    query: str


class Series(NamedTuple):
    title: str
    answered: int
    bars: list[AnswerBar]


def answer_rows(user: User, questions: Sequence[Question], runs: Sequence[Run]) -> list[AnswerRow]:
    if not (questions and runs):
        return []
    found = answers_on(user, questions[0].project, questions, (run.pk for run in runs))

    def row(question: Question, run: Run) -> AnswerRow:
        answers = found.get((question.pk, run.pk), [])
        own = next((answer for answer in answers if answer.author_id == user.pk), None)
        return AnswerRow(question, run, answers, own)

    return [row(question, run) for question in questions for run in runs]


def summary(user: User, question: Question, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The chart, which no filter on this question's own answers narrows, and the accuracy."""
    others = without_own_filters(question, chosen)
    listing = Listing(user, question.project, others)
    listed = set(listing.runs.values_list("pk", flat=True))
    standing = {run: one for run, one in standing_answers(user, question).items() if run in listed}
    groups = value_groups(question, {answer.value for answer in standing.values()})

    def series(title: str, answers: Sequence[StandingAnswer], **narrower: str) -> Series:
        bars = [
            AnswerBar(
                tally.runs,
                tally.runs / (len(answers) or 1),
                tally.by_people,
                urlencode(others | narrower | {f"answer.{question.pk}": tally.value}),
            )
            for tally in tallies(groups, answers)
        ]
        return Series(title, len(answers), bars)

    columns = [series("All these runs", list(standing.values()))]
    if len(batches := _by_batch(question, standing)) > 1 and "batch" not in others:
        columns += [series(name, batches[name], batch=name) for name in batches][-BATCHES_SHOWN:]
    values = dict.fromkeys(groups.values())
    return {
        "listed": len(listed),
        "answered": list(standing),
        "hidden": listing.filter.hidden_count(),
        "columns": columns,
        "chart": [(value, [c.bars[i] for c in columns]) for i, value in enumerate(values)],
        "accuracies": accuracies(user, question),
    }


def without_own_filters(question: Question, chosen: Mapping[str, Any]) -> dict[str, Any]:
    own = (f"answer.{question.pk}", f"answered_by.{question.pk}")
    return {name: value for name, value in chosen.items() if name not in own}


def _by_batch(
    question: Question, standing: Mapping[int, StandingAnswer]
) -> dict[str, list[StandingAnswer]]:
    links = Batch.runs.through.objects.filter(batch__project=question.project).order_by("batch")
    found = defaultdict(list)
    for run_id, name in links.values_list("run", "batch__name"):
        if run_id in standing:
            found[name].append(standing[run_id])
    return found
