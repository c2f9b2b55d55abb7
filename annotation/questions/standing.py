"""The answer that stands for each run: the newest by a person, or else the newest by a model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.models import Answer, Question
from annotation.questions.access import current_answers
from annotation.questions.values import NO_NUMBER, RANGE
from memory.store.models import Project
from memory.store.rewriting import EARLIER_READING

WEAKEST_FIRST = ("origin", "updated_at", "pk")
"""`model` sorts before `person`."""
MOST_NUMBER_GROUPS = 12


class StandingAnswer(NamedTuple):
    value: str
    origin: str


class ValueCount(NamedTuple):
    value: str
    """As the filter takes it."""
    runs: int
    by_people: int


def standing_answers(user: User, question: Question) -> dict[int, StandingAnswer]:
    """By run id. An earlier reading's would count its log twice."""
    answers = current_answers(user, question.project).filter(question=question)
    answers = answers.exclude(run__invalid=EARLIER_READING)
    rows = answers.order_by(*WEAKEST_FIRST).values_list("run", "value", "origin")
    return {run: StandingAnswer(value, origin) for run, value, origin in rows}


def answers_on(
    user: User, project: Project, questions: Iterable[Question], run_ids: Iterable[int]
) -> dict[tuple[int, int], list[Answer]]:
    """By question and run, the one that stands first."""
    answers: QuerySet[Answer] = current_answers(user, project)
    answers = answers.filter(question__in=list(questions), run__in=list(run_ids))
    found = defaultdict(list)
    for answer in answers.order_by(*WEAKEST_FIRST).reverse():
        found[answer.question_id, answer.run_id].append(answer)
    return found


def value_groups(question: Question, values: Collection[str]) -> dict[str, str]:
    """The group under which each value is counted, in order. Many numbers share ranges."""
    if question.kind != Question.Kind.NUMBER:
        return {value: value for value in (*question.values, *sorted(values))}
    numbers = sorted(set(values) - {NO_NUMBER}, key=float)
    groups = _ranges(numbers) if numbers[MOST_NUMBER_GROUPS:] else {n: n for n in numbers}
    return groups | ({NO_NUMBER: NO_NUMBER} if NO_NUMBER in values else {})


def tallies(groups: dict[str, str], answers: Collection[StandingAnswer]) -> list[ValueCount]:
    runs = Counter(groups[answer.value] for answer in answers)
    by_people = Counter(groups[a.value] for a in answers if a.origin == Answer.Origin.PERSON)
    return [
        ValueCount(group, runs[group], by_people[group]) for group in dict.fromkeys(groups.values())
    ]


def counts(
    user: User, question: Question, run_ids: Collection[int] | None = None
) -> list[ValueCount]:
    standing = standing_answers(user, question)
    answers = [one for run, one in standing.items() if run_ids is None or run in run_ids]
    return tallies(value_groups(question, {answer.value for answer in answers}), answers)


def _ranges(numbers: Sequence[str]) -> dict[str, str]:
    """Of equal widths, each named by the least and the greatest that it holds."""
    least, greatest = float(numbers[0]), float(numbers[-1])
    width = greatest / MOST_NUMBER_GROUPS - least / MOST_NUMBER_GROUPS or 1

    def place(number: str) -> int:
        return min(int(float(number) / width - least / width), MOST_NUMBER_GROUPS - 1)

    groups: dict[str, str] = {}
    for members in (list(its) for _, its in groupby(numbers, place)):
        name = f"{members[0]}{RANGE}{members[-1]}" if members[1:] else members[0]
        groups |= dict.fromkeys(members, name)
    return groups
