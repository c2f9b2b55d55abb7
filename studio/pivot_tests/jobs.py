"""Having the agent's model act again at pivots, with their reminders and without."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db.models import Max
from django.urls import reverse
from msgspec import Struct

from annotation.models import PivotTest
from annotation.pivot_tests.pivots import MarkedPivot, pivots_to_test
from annotation.pivot_tests.prompt import PeerCalls, Untestable
from annotation.pivot_tests.sampling import Sampling, sample_pivot, save_test
from memory.errors import Refused
from memory.progress import Progress
from memory.store.access import require_role, runs_for
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Role
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec
from studio.llm.work import attempt_each, calls_models, create_model_job

KIND = "pivot_tests.sample_pivots"
SAMPLES, MAX_SAMPLES = 8, 100
TEMPERATURE, MAX_TEMPERATURE = 1.0, 2.0


class SamplingChoices(Struct, frozen=True):
    model: str
    samples: int = SAMPLES
    judge: str | None = None
    """Reads all that comparison leaves open. Without one, `model` judges, and only at a pivot
    that has no call to compare with."""
    temperature: float = TEMPERATURE

    def __post_init__(self) -> None:
        if not 1 <= self.samples <= MAX_SAMPLES:
            raise Refused(f"Take 1 to {MAX_SAMPLES} samples each way.")
        if not 0 <= self.temperature <= MAX_TEMPERATURE:
            raise Refused(f"The temperature must be from 0 to {MAX_TEMPERATURE:g}.")


def untested(pivots: Sequence[MarkedPivot], choices: SamplingChoices) -> list[MarkedPivot]:
    """Those with no whole test that was made this way."""
    way = (model_spec(choices.model).model, choices.samples, choices.temperature)
    judge = None if choices.judge is None else model_spec(choices.judge).model

    def will_do(test: PivotTest) -> bool:
        is_alike = (test.model, test.sample_count, test.temperature) == way
        return is_alike and test.complete and judge in (None, test.judge)

    return [pivot for pivot in pivots if not any(map(will_do, pivot.tests))]


def sampling_job(
    user: User,
    project: Project,
    pivots: Sequence[MarkedPivot],
    choices: SamplingChoices,
    cap: int | None = None,
) -> Job:
    """`pivots` come from `untested`."""
    require_role(user, project, Role.OWNER)
    name = model_spec(choices.model).model
    if not pivots:
        raise Refused(f"No pivot is left that {name} has yet to be tested on in this way.")
    parameters = {
        "runs": sorted({pivot.label.run_id for pivot in pivots}),
        "pivots": [pivot.label.pk for pivot in pivots],
        "choices": msgspec.to_builtins(choices),
        "last_run": project.runs.aggregate(last=Max("pk"))["last"],
    }
    title = f"Test {counted(len(pivots), 'pivot')} with {name}"
    link = reverse("project-pivot-tests", args=[project.slug])
    return create_model_job(user, project, KIND, title, parameters, link, cap)


@calls_models
def sample_pivots(job: Job, progress: Progress) -> dict[str, Any]:
    choices = msgspec.convert(job.parameters["choices"], SamplingChoices)
    judge = choices.model if choices.judge is None else choices.judge
    sampling = Sampling(
        job_client(job, choices.model, ModelUsage.Purpose.PIVOT_TEST),
        job_client(job, judge, ModelUsage.Purpose.ACTION_JUDGE),
        choices.judge is not None,
        choices.samples,
        choices.temperature,
        PeerCalls(job.parameters["last_run"]),
    )
    runs = runs_for(job.user).filter(pk__in=as_subquery(job.parameters["runs"]))
    ids, name = set(job.parameters["pivots"]), sampling.agent.spec.model
    asked = [pivot for pivot in pivots_to_test(job.user, runs) if pivot.label.pk in ids]
    left = [
        pivot
        for pivot in asked
        if not any(test.model == name and test.created_at >= job.created_at for test in pivot.tests)
    ]
    skipped: list[str] = []

    def sample_one(pivot: MarkedPivot) -> None:
        try:
            save_test(sample_pivot(pivot, sampling), pivot)
        except Untestable as refusal:
            skipped.append(str(refusal))

    already = len(asked) - len(left)
    tried = attempt_each(left, sample_one, sampling.agent, progress, "tested", already)
    if tried.failed and not (tried.done or tried.waiting):
        raise Refused(f"No pivot could be tested. {tried.reason}")
    return {
        "tested": tried.done - len(skipped),
        "skipped": len(skipped),
        "failed": tried.failed,
        "reason": tried.reason,
        "warnings": [
            f"{counted(skipped.count(why), 'pivot')} cannot be tested. {why}"
            for why in sorted(set(skipped))
        ],
    }
