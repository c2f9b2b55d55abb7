"""The access checks for questions and answers. Answers are hidden wherever labels are."""

from django.contrib.auth.models import User
from django.db.models import F, Q, QuerySet

from annotation.labels.access import owed_items
from annotation.models import Answer, Question
from memory.errors import NotFound
from memory.store.access import projects_for, require_role
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Role
from memory.store.request_cache import once_per_request


def get_question(
    user: User, question_id: int, role: Role = Role.VIEWER, project: Project | None = None
) -> Question:
    questions = Question.objects.filter(project__in=projects_for(user), pk=question_id)
    question = questions.select_related("project").first()
    if question is None or project not in (None, question.project):
        where = project.name if project else "any project that you are a member of"
        raise NotFound(f"There is no question {question_id} in {where}.")
    require_role(user, question.project, role)
    return question


def answers_for(user: User, project: Project) -> QuerySet[Answer]:
    """Of every version. On a run that `user` owes a review, only their own."""
    answers = Answer.objects.filter(question__project__in=projects_for(user).filter(pk=project.pk))
    owed = owed_items(user).filter(queue__project=project).values_list("run", flat=True)
    if hidden := set(owed):
        return answers.filter(Q(author=user) | ~Q(run__in=as_subquery(hidden)))
    return answers


def current_answers(user: User, project: Project) -> QuerySet[Answer]:
    """Models' answers to the newest wording, and people's to any that meant the same."""
    by_people = Q(origin=Answer.Origin.PERSON, version__gte=F("question__meaning_since"))
    return answers_for(user, project).filter(by_people | Q(version=F("question__version")))


@once_per_request
def questions_of(project: Project) -> list[Question]:
    """Newest first. `project` has passed the access check."""
    return list(project.questions.order_by("-pk"))
