"""Saving a question, and rewording it."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import transaction

from annotation.models import Question
from memory.errors import Conflict, Forbidden, Refused
from memory.store.access import has_role, require_role
from memory.store.models import Project, Role
from memory.text.prose import quoted
from memory.text.storable import storable

MAX_TEXT_LENGTH = 4_000
MAX_NAME_LENGTH = 60
MAX_CHOICES = 30
UNANSWERED = "(none)"
"""Filters keep this for runs without an answer, so it cannot be a choice."""


def question_of(
    user: User,
    project: Project,
    text: str,
    kind: str = Question.Kind.YES_NO,
    choices: Sequence[str] = (),
    name: str = "",
    is_tag: bool = False,
) -> Question:
    """The project's question in these words, or else a new one that is not saved yet."""
    if kind not in Question.Kind.values:
        raise Refused(f"A question's kind is one of {', '.join(Question.Kind.values)}.")
    text, choices = _text(text), _choices(kind, choices)
    alike = project.questions.filter(text=text, kind=kind, is_tag=is_tag).order_by("pk")
    same = (question for question in alike if question.choices == choices)
    fields = {"text": text, "kind": kind, "choices": choices, "is_tag": is_tag}
    return next(same, Question(project=project, author=user, name=_name(name), **fields))


@transaction.atomic
def save_question(user: User, question: Question) -> Question:
    """`question` comes from `question_of`."""
    require_role(user, question.project, Role.REVIEWER)
    if question.pk is None:
        question.save()
        _add_version(user, question)
    return question


def may_edit(user: User, question: Question) -> bool:
    role = Role.REVIEWER if question.author_id == user.pk else Role.OWNER
    return has_role(user, question.project, role)


@transaction.atomic
def edit_question(
    user: User,
    question: Question,
    *,
    text: str | None = None,
    choices: Sequence[str] | None = None,
    name: str | None = None,
    same_meaning: bool = True,
    version: int | None = None,
) -> None:
    """New words or choices make a version, which models answer afresh. `version` is the one read.

    People's answers carry over if it has the `same_meaning`.
    """
    if not may_edit(user, question):
        raise Forbidden("Only a question's author or an owner can change it.")
    question.refresh_from_db(from_queryset=Question.objects.select_for_update(no_key=True))
    wording = (
        question.text if text is None else _text(text),
        question.choices if choices is None else _choices(question.kind, choices),
    )
    if wording != (question.text, question.choices):
        if version not in (None, question.version):
            raise Conflict("Somebody has just reworded this question. Read theirs, and try again.")
        question.text, question.choices = wording
        question.version += 1
        if not same_meaning:
            question.meaning_since = question.version
        _add_version(user, question)
    if name is not None:
        question.name = _name(name)
    question.save()


def as_worded(question: Question, version: int) -> Question:
    """A copy as it stood at that version, never to be saved."""
    wording = question.versions.get(number=version)
    kept = {name: getattr(question, name) for name in ("pk", "project", "kind", "is_tag")}
    return Question(**kept, version=version, text=wording.text, choices=wording.choices)


def _add_version(user: User, question: Question) -> None:
    question.versions.create(
        number=question.version, text=question.text, choices=question.choices, author=user
    )


def _text(text: str) -> str:
    if not (text := storable(text.replace("\r\n", "\n").strip())):
        raise Refused("The question is empty. Write it in plain words.")
    if len(text) > MAX_TEXT_LENGTH:
        raise Refused(f"A question can be at most {MAX_TEXT_LENGTH:,} characters. Shorten it.")
    return text


def _name(name: str) -> str:
    if len(name := storable(" ".join(name.split()))) > MAX_NAME_LENGTH:
        raise Refused(f"{quoted(name)} is over {MAX_NAME_LENGTH} characters. Shorten it.")
    return name


def _choices(kind: str, given: Sequence[str]) -> list[str]:
    choices = list(filter(None, map(_name, given)))
    if kind != Question.Kind.CHOICE:
        if choices:
            raise Refused("Only a question that is answered by a choice has choices.")
        return []
    if not 2 <= len(choices) <= MAX_CHOICES:
        raise Refused(f"A question has 2 to {MAX_CHOICES} choices, and this has {len(choices)}.")
    if UNANSWERED in choices:
        raise Refused(f"Filters use {UNANSWERED} for runs with no answer. Rename that choice.")
    if len({choice.casefold() for choice in choices}) < len(choices):
        raise Refused("Two of the choices are the same. Remove one.")
    return choices
