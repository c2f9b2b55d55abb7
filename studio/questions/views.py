"""A project's questions, one question with its answers, and a person's own answer."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import trigger_client_event

from annotation.models import Question
from annotation.questions.access import get_question
from annotation.questions.answers import save_own_answer, withdraw_own_answer
from annotation.questions.editing import edit_question, may_edit, question_of, save_question
from annotation.questions.standing import counts
from annotation.selection.listing import Listing
from memory.store.access import get_project, get_run, has_role, require_role
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Role
from studio.jobs.queue import start
from studio.llm.forms import ModelChoiceForm
from studio.llm.specs import FILES, file_model, is_by_file, model_choices, model_spec
from studio.questions import jobs, results
from studio.questions.forms import NewQuestionForm, RewordingForm
from studio.web.requests import Request, cleaned, paginate

QUESTIONS_ON_A_PAGE = 10
ANSWERS_ON_A_PAGE = 20
BATCHES_OFFERED = 50


class AskingCost(NamedTuple):
    model: str
    trial_runs: int
    trial_tokens: int
    runs: int
    tokens: int


@require_http_methods(["GET", "POST"])
def question_list(request: Request, project_name: str) -> HttpResponse:
    user, saving = request.user, request.method == "POST"
    project = get_project(user, project_name, Role.REVIEWER if saving else Role.VIEWER)
    listing = Listing(user, project, request.GET)
    if saving:
        return _save_new(request, project, listing)
    page = paginate(request, project.questions.order_by("-pk"), QUESTIONS_ON_A_PAGE)
    listed = set(listing.runs.values_list("pk", flat=True))
    text = request.GET.get("text", "")
    context = {
        "project": project,
        "listing": listing,
        "listed": len(listed),
        "chips": listing.chips(besides=()),
        "page": page,
        "questions": [(question, counts(user, question, listed)) for question in page],
        "wording": NewQuestionForm(initial={"text": text}),
        **_asking(request, Question(project=project, text=text), listing),
    }
    return render(request, "questions/list.html", context)


@transaction.atomic
def _save_new(request: Request, project: Project, listing: Listing) -> HttpResponse:
    fields, act = cleaned(NewQuestionForm(request.POST)), request.POST.get("act")
    question = question_of(request.user, project, **fields, is_tag=act == "tag")
    save_question(request.user, question)
    if act in ("try", "all"):
        _start_asking(request, question, listing)
    return redirect(f"{jobs.page_of(question)}?{listing.query_string}")


@require_http_methods(["GET", "POST"])
def question_page(request: Request, project_name: str, question_id: int) -> HttpResponse:
    user, project = request.user, get_project(request.user, project_name)
    question = get_question(user, question_id, project=project)
    listing = Listing(user, project, request.GET)
    if request.method == "POST":
        _start_asking(request, question, listing)
        return redirect(f"{jobs.page_of(question)}?{listing.query_string}")

    context: dict[str, Any] = {"project": project, "question": question, "listing": listing}
    context |= (summary := results.summary(user, question, listing.chosen))
    part = request.htmx.target if request.htmx else None
    if part == "summary":
        return render(request, "questions/summary.html", context)
    runs, job = listing.runs, jobs.jobs_of(question).defer("parameters").last()
    # After a model's trial on a few runs, the unanswered runs would hide the answered.
    if summary["answered"] and not (question.is_tag or f"answer.{question.pk}" in listing.chosen):
        runs = runs.filter(pk__in=as_subquery(summary["answered"]))
    page = paginate(request, runs, ANSWERS_ON_A_PAGE)
    context |= {
        "job": job,
        "page": page,
        "rows": results.answer_rows(user, [question], list(page)),
        "may_answer": has_role(user, project, Role.REVIEWER),
    }
    if part == "results":
        return render(request, "questions/results.html", context)
    wording = {name: getattr(question, name) for name in ("text", "name", "version")}
    context |= {
        "chips": listing.chips(besides=()),
        "batches": list(project.batches.reverse().values_list("name", flat=True)[:BATCHES_OFFERED]),
        "versions": question.versions.select_related("author").order_by("-number"),
        "may_edit": may_edit(user, question),
        "wording": RewordingForm(initial=wording | {"choices": "\n".join(question.choices)}),
        **_asking(request, question, listing),
    }
    return render(request, "questions/question.html", context)


def _asking(request: Request, question: Question, listing: Listing) -> dict[str, Any]:
    """What `questions/asking.html` needs. The model last used for this question is chosen."""
    project, costs = question.project, []
    if question.is_tag or not has_role(request.user, project, Role.OWNER):
        return {}
    last = jobs.jobs_of(question).last() if question.pk else None
    used = last.parameters["model"] if last else ""
    names = [name for name, _ in model_choices()]
    by_file = [used if is_by_file(used) else file_model(project)]
    for name in names + by_file * (is_by_file(used) or not names):
        left = jobs.unanswered(question, listing.runs, name)
        some = jobs.trial(request.user, question, left)
        few, every = (jobs.estimate(question, ids, name).tokens for ids in (some, left))
        costs.append(AskingCost(model_spec(name).model, len(some), few, len(left), every))
    chosen = {"model": FILES, "file_model": used.removeprefix(FILES)}
    form = ModelChoiceForm(project, initial=chosen if is_by_file(used) else {"model": used})
    return {"form": form, "costs": costs, "trial_size": jobs.TRIAL_SIZE}


def _start_asking(request: Request, question: Question, listing: Listing) -> None:
    require_role(request.user, question.project, Role.OWNER)
    chosen = cleaned(ModelChoiceForm(question.project, request.POST))
    jobs.require_idle(question)
    run_ids = jobs.unanswered(question, listing.runs, chosen["model"])
    if request.POST.get("act") != "all":
        run_ids = jobs.trial(request.user, question, run_ids)
    start(jobs.asking_job(request.user, question, run_ids, **chosen))


@require_POST
def edit(request: Request, question_id: int) -> HttpResponse:
    question = get_question(request.user, question_id, Role.REVIEWER)
    listing = Listing(request.user, question.project, request.GET)
    edit_question(request.user, question, **cleaned(RewordingForm(request.POST)))
    kept = results.without_own_filters(question, listing.chosen)
    return redirect(f"{jobs.page_of(question)}?{urlencode(kept)}")


@require_POST
def delete(request: Request, question_id: int) -> HttpResponse:
    question = get_question(request.user, question_id)
    jobs.delete_question(request.user, question)
    return redirect("questions", question.project.slug)


@require_POST
def answer(request: Request, question_id: int, run_id: int) -> HttpResponse:
    user, question = request.user, get_question(request.user, question_id, Role.REVIEWER)
    run = get_run(user, run_id)
    if "withdraw" in request.POST:
        withdraw_own_answer(user, question, run)
    else:
        value, note = request.POST.get("value", ""), request.POST.get("note", "")
        save_own_answer(user, question, run, value, note)
    context = {"row": results.answer_rows(user, [question], [run])[0], "may_answer": True}
    response = render(request, "questions/answer.html", context)
    return trigger_client_event(response, "answered", after="swap")
