"""Having a model draft a diagnosis of each of a project's failed or ungraded runs."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db.models import F, QuerySet
from django.urls import reverse

from annotation.diagnoses.diagnosing import diagnose, estimate_diagnosing
from annotation.diagnoses.drafts import drafts_among, save_draft
from annotation.diagnoses.guidance import Guidance, guidance_of
from annotation.models import Label
from annotation.reading.shown_run import ShownRun
from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.progress import Progress
from memory.store.access import require_role, runs_for
from memory.store.models import Project, Role, Run
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec
from studio.llm.work import attempt_each, calls_models, create_model_job

KIND = "suggestions.judge_runs"


def diagnosable(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.filter(turn_count__gt=0, invalid="").exclude(outcome="success").order_by("pk")


def undrafted(project: Project, runs: QuerySet[Run], model: str) -> QuerySet[Run]:
    """Those of `runs` that this model has yet to diagnose."""
    drafts = _drafts_by(project, model_spec(model).model)
    return diagnosable(runs).exclude(pk__in=drafts.values("run"))


def estimate(runs: QuerySet[Run], model: str) -> CostEstimate:
    sizes = runs.values_list(F("opening_tokens") + F("tokens"), flat=True)
    return estimate_diagnosing(model_spec(model), sizes)


def judging_job(
    user: User, project: Project, runs: QuerySet[Run], model: str, cap: int | None = None
) -> Job:
    """`runs` come from `undrafted`."""
    require_role(user, project, Role.OWNER)
    name = model_spec(model).model
    if not (run_ids := list(runs.values_list("pk", flat=True))):
        raise Refused(
            f"None of these runs is a failed or ungraded one that {name} has yet to read."
        )
    title = f"Diagnose {counted(len(run_ids), 'run')} with {name}"
    guidance = msgspec.to_builtins(guidance_of(user, project))
    parameters = {"runs": run_ids, "model": model, "guidance": guidance}
    link = reverse("suggestions", args=[project.slug])
    return create_model_job(user, project, KIND, title, parameters, link, cap)


@calls_models
def judge_runs(job: Job, progress: Progress) -> dict[str, Any]:
    model, asked = job.parameters["model"], set(job.parameters["runs"])
    client, guidance = job_client(job, model, ModelUsage.Purpose.JUDGE), _guidance(job)
    waiting = undrafted(job.project, runs_for(job.user).filter(project=job.project), model)
    left = [run_id for run_id in waiting.values_list("pk", flat=True) if run_id in asked]

    def judge_one(run_id: int) -> None:
        if run := Run.objects.filter(pk=run_id).first():
            shown = ShownRun(run, client.spec.scrub)
            diagnosis = diagnose(client, shown, guidance)
            save_draft(shown, client.spec.model, diagnosis, guidance.categories)

    tried = attempt_each(left, judge_one, client, progress, "drafted", len(asked) - len(left))
    if tried.failed and not (tried.done or tried.waiting):
        raise Refused(f"No run could be diagnosed. {tried.reason}")
    return {
        "judged": tried.done,
        "unjudged": tried.failed,
        "reason": tried.reason,
        "warnings": _warnings(_drafts_by(job.project, client.spec.model), asked),
    }


def _guidance(job: Job) -> Guidance:
    """Jobs that 0.1.0 queued have no guidance stored, so it is added on their first pass."""
    if "guidance" not in job.parameters:
        job.parameters["guidance"] = msgspec.to_builtins(guidance_of(job.user, job.project))
        job.save(update_fields=["parameters"])
    return msgspec.convert(job.parameters["guidance"], Guidance)


def _drafts_by(project: Project, credit: str) -> QuerySet[Label]:
    """Blind review hides what a draft says. That it exists must show, or it is paid for again."""
    return drafts_among(Label.objects.filter(project=project, credit=credit))


def _warnings(drafts: QuerySet[Label], asked: set[int]) -> Sequence[str]:
    pivots = drafts.filter(turn__isnull=False).values_list("run", "body")
    bare = sum(run in asked and not (body or {}).get("quote") for run, body in pivots.iterator())
    left_out = (
        f"{counted(bare, 'draft')} quoted nothing that the run holds, and went without evidence."
    )
    return [left_out] if bare else []
