"""Having a model judge a project's runs. Its choices are model labels, which the ranker weighs."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse

from annotation.kinds import Pivot
from annotation.labels.access import labels_for
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label
from annotation.suggestions.judge import estimate_judging, judge
from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.progress import Progress
from memory.store.access import require_role, runs_for
from memory.store.models import Project, Role, Run
from memory.store.turns import load_turns
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec
from studio.llm.work import attempt_each, calls_models, create_model_job

KIND = "suggestions.judge_runs"


def unjudged_runs(user: User, project: Project, model: str) -> QuerySet[Run]:
    """The runs that are not known to have succeeded, and that this model has yet to judge."""
    credit = model_spec(model).model
    judged = labels_for(user).filter(
        project=project, kind=Pivot.kind, origin="model", credit=credit
    )
    runs = runs_for(user).filter(project=project, turn_count__gt=0).exclude(outcome="success")
    return runs.exclude(pk__in=judged.values("run")).order_by("pk")


def estimate(runs: QuerySet[Run], model: str) -> CostEstimate:
    sizes = runs.values_list("opening_tokens", "tokens")
    return estimate_judging(model_spec(model), list(map(sum, sizes)))


def judging_job(
    user: User, project: Project, model: str, cap: int | None = None, limit: int | None = None
) -> Job:
    require_role(user, project, Role.OWNER)
    name = model_spec(model).model
    run_ids = list(unjudged_runs(user, project, model).values_list("pk", flat=True))[:limit]
    if not run_ids:
        raise Refused(f"{project.name} has no failed or ungraded run that {name} has yet to judge.")
    title = f"Find the pivots of {counted(len(run_ids), 'run')} with {name}"
    link = reverse("suggestions", args=[project.slug])
    parameters = {"runs": run_ids, "model": model}
    return create_model_job(user, project, KIND, title, parameters, link, cap)


@calls_models
def judge_runs(job: Job, progress: Progress) -> dict[str, Any]:
    model, asked = job.parameters["model"], set(job.parameters["runs"])
    client = job_client(job, model, ModelUsage.Purpose.JUDGE)
    unjudged = unjudged_runs(job.user, job.project, model).values_list("pk", flat=True)
    left = [run_id for run_id in unjudged if run_id in asked]

    def judge_one(run_id: int) -> None:
        run = Run.objects.get(pk=run_id)
        turn, pivot = judge(client, load_turns(run))
        save_credited_label(pivot, Place(run, turn), "model", client.spec.model)

    tried = attempt_each(left, judge_one, client, progress, "judged", len(asked) - len(left))
    if tried.failed and not (tried.done or tried.waiting):
        raise Refused(f"No run could be judged. {tried.reason}")
    return {"judged": tried.done, "unjudged": tried.failed, "reason": tried.reason}
