"""Everything else that is known of a run, and correcting its outcome."""

from typing import get_args

import msgspec
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from memory.errors import Refused
from memory.store.access import get_run, runs_for
from memory.store.models import Role
from memory.store.outcomes import set_outcome
from memory.transcript import Outcome
from studio.runs.folding import fold_json
from studio.runs.reading import MAX_SHOWN
from studio.web import Request

RELATIVES = 30


def details(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id)
    values = run.details.values
    documents = {
        "Metadata": values.metadata,
        "Answer key (never part of a prompt)": values.answer_key,
        "Tools": values.tools,
    }
    attempts = runs_for(request.user).filter(project=run.project, task_key=run.task_key)
    context = {
        "run": run,
        "values": values,
        "outcomes": get_args(Outcome),
        "changes": run.outcome_changes.select_related("user").order_by("pk"),
        "attempts": attempts.exclude(pk=run.pk).order_by("pk")[:RELATIVES],
        "children": run.children.order_by("pk")[:RELATIVES],
        "documents": {
            title: fold_json(msgspec.json.encode(value).decode()[:MAX_SHOWN])
            for title, value in documents.items()
            if value
        },
    }
    return render(request, "runs/dialogs/details.html", context)


@require_POST
def correct_outcome(request: Request, run_id: int) -> HttpResponse:
    run = get_run(request.user, run_id, Role.REVIEWER)
    for outcome in get_args(Outcome):
        if outcome == request.POST.get("outcome"):
            set_outcome(run, outcome, request.user, "run page")
            return redirect(f"{reverse('run', args=[run.pk])}?{request.GET.urlencode()}")
    raise Refused("An outcome is success, failure or unknown.")
