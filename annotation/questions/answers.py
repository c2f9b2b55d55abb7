"""Saving answers. A person's stands over a model's, which is kept beside it."""

from collections.abc import Iterable
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotation.labels.saving import lock_labels
from annotation.models import Answer, Question
from annotation.questions.values import read_value
from annotation.reading.shown_run import ShownRun
from memory.engines.model.citing import cited
from memory.errors import NotFound, Refused
from memory.store.access import require_role
from memory.store.models import Role, Run
from memory.text.prose import turn_list
from memory.text.storable import storable

MAX_EXPLANATION_LENGTH = 4_000
MOST_CITED = 50


class CheckedAnswer(NamedTuple):
    value: str
    explanation: str
    turns: list[int]


def checked_answer(
    shown: ShownRun,
    question: Question,
    value: str | float | bool | None,
    explanation: str,
    turns: Iterable[int],
) -> CheckedAnswer:
    """Raises `Refused`, in words from which a model can mend its answer."""
    if not (explanation := storable(explanation.strip()[:MAX_EXPLANATION_LENGTH])):
        raise Refused("The answer has no explanation.")
    named = {*turns, *cited(explanation)}
    _check_turns(shown.run, named)
    explanation = shown.without_false_quotations(explanation)
    return CheckedAnswer(read_value(question, value), explanation, sorted(named)[:MOST_CITED])


@transaction.atomic
def save_model_answer(question: Question, run: Run, model: str, answer: CheckedAnswer) -> None:
    """It replaces that model's answer to this version. The caller has checked the user's role."""
    require_models_may_answer(question)
    _save(question, run, Answer.Origin.MODEL, model, answer)


def require_models_may_answer(question: Question) -> None:
    if question.is_tag:
        raise Refused(f"Question {question.pk} is a tag, which only people answer.")


@transaction.atomic
def save_own_answer(
    user: User, question: Question, run: Run, value: str | float | bool, explanation: str = ""
) -> Answer:
    require_role(user, question.project, Role.REVIEWER)
    if len(explanation := storable(explanation.strip())) > MAX_EXPLANATION_LENGTH:
        raise Refused(f"A note can be at most {MAX_EXPLANATION_LENGTH:,} characters. Shorten it.")
    _check_turns(run, turns := cited(explanation))
    answer = CheckedAnswer(read_value(question, value), explanation, sorted(turns))
    saved = _save(question, run, Answer.Origin.PERSON, user.username, answer, user)
    _own(user, question, run).exclude(pk=saved.pk).delete()
    return saved


def withdraw_own_answer(user: User, question: Question, run: Run) -> None:
    require_role(user, question.project, Role.REVIEWER)
    _own(user, question, run).delete()


def runs_answered_by(question: Question, model: str) -> QuerySet[Answer, int]:
    """Blind review hides what an answer says. That it exists must show, or it is paid for again."""
    answers = Answer.objects.filter(
        question=question.pk,
        version=question.version,
        origin=Answer.Origin.MODEL,
        credit=model,
        turn_count=F("run__turn_count"),
    )
    return answers.values_list("run", flat=True)


def _own(user: User, question: Question, run: Run) -> QuerySet[Answer]:
    return Answer.objects.filter(
        question=question, run=run, author=user, version__gte=question.meaning_since
    )


def _save(
    question: Question,
    run: Run,
    origin: str,
    credit: str,
    answer: CheckedAnswer,
    author: User | None = None,
) -> Answer:
    if run.project_id != question.project_id:
        raise NotFound(f"Question {question.pk} belongs to another project than run {run.pk}.")
    lock_labels(run)
    slot = {"version": question.version, "origin": origin, "credit": credit}
    said = answer._asdict() | {"turn_count": run.turn_count, "updated_at": timezone.now()}
    (saved,) = Answer.objects.bulk_create(
        [Answer(question=question, run=run, author=author, **slot, **said)],
        update_conflicts=True,
        unique_fields=["question", "run", *slot],
        update_fields=list(said),
    )
    return saved


def _check_turns(run: Run, turns: Iterable[int]) -> None:
    if missing := sorted(turn for turn in turns if not 0 <= turn <= run.turn_count):
        raise Refused(
            f"The answer cites {turn_list(missing[:5])}, and the run ends at turn {run.turn_count}."
        )
