"""Having a model judge a project's runs. Its choices are model labels, which the ranker weighs."""

from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from annotation.kinds import Pivot
from annotation.labels.access import labels_for
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label
from annotation.suggestions.judge import estimate_judging, judge
from memory.errors import Refused
from memory.llm.client import ModelError
from memory.progress import Progress
from memory.store.access import require_role, runs_for
from memory.store.models import Project, Role, Run
from memory.store.turns import load_turns
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.jobs.queue import create_job
from studio.jobs.threads import attempt_each
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec
from studio.llm.spending import set_cap

KIND = "suggestions.judge_runs"


def unjudged_runs(user: User, project: Project, model: str) -> QuerySet[Run]:
    """The runs that are not known to have succeeded, and that this model has yet to judge."""
    credit = model_spec(model).model
    judged = labels_for(user).filter(
        project=project, kind=Pivot.kind, origin="model", credit=credit
    )
    runs = runs_for(user).filter(project=project, turn_count__gt=0).exclude(outcome="success")
    return runs.exclude(pk__in=judged.values("run")).order_by("pk")


def estimate(runs: QuerySet[Run], model: str) -> int:
    sizes = runs.values_list("opening_tokens", "tokens")
    return estimate_judging(model_spec(model), list(map(sum, sizes)))


@transaction.atomic
def judging_job(user: User, project: Project, model: str, cap: int | None = None) -> Job:
    require_role(user, project, Role.OWNER)
    name = model_spec(model).model
    run_ids = list(unjudged_runs(user, project, model).values_list("pk", flat=True))
    if not run_ids:
        raise Refused(f"{project.name} has no failed or ungraded run that {name} has yet to judge.")
    title = f"Find the pivots of {counted(len(run_ids), 'run')} with {name}"
    link = reverse("suggestions", args=[project.slug])
    job = create_job(user, project, KIND, title, {"runs": run_ids, "model": model}, link)
    set_cap(job, cap)
    return job


def judge_runs(job: Job, progress: Progress) -> dict[str, Any]:
    model, asked = job.parameters["model"], set(job.parameters["runs"])
    client = job_client(job, model, ModelUsage.Purpose.JUDGE)
    runs = [run for run in unjudged_runs(job.user, job.project, model) if run.pk in asked]

    def judge_one(run: Run) -> None:
        try:
            turn, pivot = judge(client, load_turns(run))
        except ModelError as error:
            if error.lasting or client.outage:
                raise Refused(str(error)) from error
            raise
        save_credited_label(pivot, Place(run, turn), "model", client.spec.model)

    judged, failed, reason = attempt_each(
        runs, judge_one, client.spec.concurrency, progress, "judged"
    )
    if failed and not judged:
        raise Refused(f"No run could be judged. {reason}")
    return {"judged": judged, "unjudged": failed, "reason": reason}
