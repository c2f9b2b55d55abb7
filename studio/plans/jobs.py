"""Measuring a project's runs, and having a model judge where they leave their plans."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse

from annotation.kinds import Plan, PlanDeviation
from annotation.labels.checks import Place
from annotation.labels.plans import deciding_labels
from annotation.labels.saving import save_credited_label
from memory.errors import Refused
from memory.llm.faults import ModelError, Pending
from memory.plans import measuring
from memory.plans.deviation import first_deviation
from memory.plans.local_model import LocalModel, require_installed
from memory.plans.measuring import Measured, Options, RunToMeasure
from memory.progress import Progress
from memory.store.access import require_role, runs_for
from memory.store.models import Project, Role
from memory.store.turns import load_turns
from memory.text.storable import storable
from studio.jobs.models import Job
from studio.jobs.queue import create_job
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec
from studio.llm.work import calls_models, create_model_job
from studio.plans.access import get_measurement
from studio.plans.models import PairedRun, PlanMeasurement

MAX_NOTE = 1_000
JUDGING_JOB = "plans.judge"


def measuring_job(
    user: User, project: Project, model: str, options: Options, device: str = ""
) -> Job:
    require_role(user, project, Role.OWNER)
    require_installed()
    if not project.runs.exists():
        raise Refused(f"{project.name} has no runs to measure. Import some first.")
    parameters = {"model": model, "device": device, "options": msgspec.to_builtins(options)}
    link = reverse("plans", args=[project.slug])
    return create_job(user, project, "plans.measure", "Measure plan decay", parameters, link)


def judging_job(
    user: User, measurement: PlanMeasurement, model: str, cap: int | None = None
) -> Job:
    project = measurement.project
    require_role(user, project, Role.OWNER)
    model_spec(model)  # Refuses a name that the operator has not configured.
    parameters = {"measurement": measurement.pk, "model": model}
    link = reverse("plan-measurement", args=[project.slug, measurement.pk])
    return create_model_job(
        user, project, JUDGING_JOB, "Judge plan deviations", parameters, link, cap
    )


def measure(job: Job, progress: Progress) -> dict[str, Any]:
    if done := PlanMeasurement.objects.filter(job=job).first():
        return {"measurement": done.pk}
    runs = list(runs_for(job.user).filter(project=job.project).order_by("pk"))
    marked = deciding_labels(job.user, Plan, project=job.project)

    def subjects() -> Iterator[RunToMeasure]:
        for run in runs:
            plan_turn = marked[run.pk].turn if run.pk in marked else None
            yield RunToMeasure(run.pk, run.task_key, load_turns(run), plan_turn)

    progress(0, None, "Loading the model")
    model = LocalModel.load(job.parameters["model"], job.parameters["device"])
    options = msgspec.convert(job.parameters["options"], Options)
    measured = measuring.measure(model, subjects(), options, progress, len(runs))
    return {"measurement": _store(job, options, measured).pk}


@calls_models
def judge(job: Job, progress: Progress) -> dict[str, Any]:
    measurement = get_measurement(job.user, job.project, job.parameters["measurement"])
    client = job_client(job, job.parameters["model"], ModelUsage.Purpose.PLANS)
    paired_runs = measurement.paired_runs.select_related("run").order_by("pk")
    total, deviations, waiting, failures = paired_runs.count(), 0, 0, []
    for done, paired in enumerate(paired_runs):
        try:
            found = first_deviation(
                client,
                load_turns(paired.run),
                paired.pairing.plan,
                partial(progress, done, total, f"Run {paired.run_id}"),
            )
        except Pending:
            waiting += 1
            continue
        except ModelError as error:
            if error.lasting or client.outage:
                raise
            failures.append(f"Run {paired.run_id}: {error}")
            continue
        if found:
            turn, verdict = found
            note = storable(f"Alignment {verdict.alignment:g}. {verdict.reason}")[:MAX_NOTE]
            place = Place(paired.run, turn)
            save_credited_label(PlanDeviation(note=note), place, "model", client.spec.model)
            deviations += 1
    if failures and not waiting:
        raise Refused(
            f"{len(failures)} of {total} runs could not be judged, and the other verdicts are "
            f"kept. {failures[0]}"
        )
    return {"judged": total - waiting - len(failures), "deviations": deviations}


@transaction.atomic
def _store(job: Job, options: Options, measured: Measured) -> PlanMeasurement:
    measurement, created = PlanMeasurement.objects.get_or_create(
        job=job,
        defaults={
            "project": job.project,
            "model": job.parameters["model"],
            "options": options,
            "summary": measured.summary,
            "probe": measured.probe,
        },
    )
    if created:
        remaining = set(job.project.runs.values_list("pk", flat=True))
        PairedRun.objects.bulk_create(
            (
                PairedRun(
                    measurement=measurement,
                    run_id=run,
                    plan_turn=pairing.plan.turn,
                    plan_was_marked=pairing.plan.source == "reviewer",
                    alarm_step=measured.alarms.get(run),
                    signal={reading.step: fmean(reading.signal) for reading in pairing.readings},
                    pairing=pairing,
                )
                for run, pairing in measured.pairings.items()
                if run in remaining
            ),
            batch_size=100,
        )
    return measurement
