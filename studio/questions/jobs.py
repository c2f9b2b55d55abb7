"""Having a model answer a question of each of some runs."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from annotation.models import Answer, Question
from annotation.questions.answers import (
    require_models_may_answer,
    runs_answered_by,
    save_model_answer,
)
from annotation.questions.asking import ask, estimate_asking
from annotation.questions.editing import as_worded
from annotation.questions.standing import standing_answers
from annotation.reading.shown_run import ShownRun
from memory.errors import Conflict, Refused
from memory.llm.cost import CostEstimate
from memory.progress import Progress
from memory.store.access import require_role, runs_for
from memory.store.id_lists import as_subquery
from memory.store.models import Role, Run
from memory.store.rewriting import without_earlier_readings
from memory.text.prose import counted, quoted
from studio.jobs import queue
from studio.jobs.models import Job
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec
from studio.llm.work import attempt_each, calls_models, create_model_job

KIND = "questions.answer_runs"
TRIAL_SIZE = 10


def unanswered(question: Question, runs: QuerySet[Run], model: str) -> list[int]:
    """The ids of those `runs` that this model has yet to read for this version."""
    done = set(runs_answered_by(question, model_spec(model).model)) if question.pk else set()
    ids = without_earlier_readings(runs).order_by("pk").values_list("pk", flat=True)
    return [pk for pk in ids if pk not in done]


def trial(user: User, question: Question, run_ids: Sequence[int]) -> list[int]:
    """Runs that people have answered come first, since they test a new wording at no effort.

    The rest are spread over the list, whose neighbours are often attempts at one task.
    """
    standing = standing_answers(user, question) if question.pk else {}
    known = {run for run, answer in standing.items() if answer.origin == Answer.Origin.PERSON}
    first = [pk for pk in run_ids if pk in known][:TRIAL_SIZE]
    others = [pk for pk in run_ids if pk not in known]
    wanted = min(TRIAL_SIZE - len(first), len(others))
    return first + [others[place * len(others) // wanted] for place in range(wanted)]


def estimate(question: Question, run_ids: Sequence[int], model: str) -> CostEstimate:
    sizes = Run.objects.filter(pk__in=as_subquery(run_ids)).values_list("opening_tokens", "tokens")
    return estimate_asking(model_spec(model), question.text, map(sum, sizes))


def asking_job(
    user: User, question: Question, run_ids: Sequence[int], model: str, cap: int | None = None
) -> Job:
    """`run_ids` come from `unanswered`."""
    require_role(user, question.project, Role.OWNER)
    require_models_may_answer(question)
    name = model_spec(model).model
    if not run_ids:
        raise Refused(f"None of these runs is left for {name} to answer.")
    title = f"Ask {name} {quoted(str(question), 60)} of {counted(len(run_ids), 'run')}"
    asked = {"question": question.pk, "version": question.version}
    parameters = asked | {"runs": list(run_ids), "model": model}
    return create_model_job(user, question.project, KIND, title, parameters, page_of(question), cap)


def page_of(question: Question) -> str:
    return reverse("question", args=[question.project.slug, question.pk])


def jobs_of(question: Question) -> QuerySet[Job]:
    link = page_of(question).removeprefix(settings.PATH_PREFIX)
    return question.project.jobs.filter(kind=KIND, link=link).order_by("pk")


def require_idle(question: Question) -> None:
    if job := jobs_of(question).filter(state__in=Job.ACTIVE).first():
        raise Conflict(f"The job “{job.title}” is under way. Wait for it, or cancel it.")


@transaction.atomic
def delete_question(user: User, question: Question) -> None:
    require_role(user, question.project, Role.OWNER)
    require_idle(question)
    for job in jobs_of(question).filter(state=Job.State.PAUSED):
        queue.cancel(job)
    jobs_of(question).update(link="")
    question.delete()


@calls_models
def answer_runs(job: Job, progress: Progress) -> dict[str, Any]:
    model, asked = job.parameters["model"], job.parameters["runs"]
    if not (saved := job.project.questions.filter(pk=job.parameters["question"]).first()):
        raise Refused("Its question has been deleted.")
    question = as_worded(saved, job.parameters["version"])
    client = job_client(job, model, ModelUsage.Purpose.QUESTION)
    runs = runs_for(job.user).filter(pk__in=as_subquery(asked))
    left = unanswered(question, runs, model)

    def answer_one(run_id: int) -> None:
        if run := Run.objects.filter(pk=run_id).first():
            answer = ask(client, ShownRun(run, client.spec.scrub), question)
            save_model_answer(question, run, client.spec.model, answer)

    tried = attempt_each(left, answer_one, client, progress, "answered", runs.count() - len(left))
    if tried.failed and not (tried.done or tried.waiting):
        raise Refused(f"No run could be answered. {tried.reason}")
    return {
        "question": question.pk,
        "answered": tried.done,
        "failed": tried.failed,
        "reason": tried.reason,
    }
