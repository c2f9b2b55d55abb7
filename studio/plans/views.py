"""The plan decay page, and its downloads."""

from typing import Any

import msgspec
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from memory.errors import NotFound
from memory.plans.local_model import INSTALL, is_installed
from memory.store.access import get_project
from memory.store.models import Role
from studio.jobs.queue import start
from studio.llm.forms import ModelChoiceForm
from studio.plans.access import get_measurement, measurements_for
from studio.plans.charts import decay_chart, heat_map
from studio.plans.forms import MeasureForm
from studio.plans.jobs import judging_job, measuring_job
from studio.plans.models import PlanMeasurement
from studio.plans.report import deviations_in, report
from studio.web.requests import Request, cleaned, paginate

LISTED_MEASUREMENTS = 20
LISTED_REFUSALS = 50


def plans(request: Request, project_name: str, measurement_id: int | None = None) -> HttpResponse:
    user, posted = request.user, request.method == "POST"
    project = get_project(user, project_name, Role.OWNER if posted else Role.VIEWER)
    form = MeasureForm(user, project, request.POST if posted else None)
    if form.is_valid():
        start(measuring_job(user, project, form.cleaned_data["model"], form.options()))
        return redirect("plans", project.slug)

    measurements = measurements_for(user).filter(project=project)
    shown = (
        get_measurement(user, project, measurement_id) if measurement_id else measurements.first()
    )
    context = {
        "project": project,
        "form": form,
        "install": "" if is_installed() else INSTALL,
        "has_runs": project.runs.exists(),
        "job": project.jobs.filter(kind__startswith="plans.").order_by("pk").last(),
        "measurements": measurements.values("pk", "model", "created_at")[:LISTED_MEASUREMENTS],
        **(_results(request, shown) if shown else {}),
    }
    return render(request, "plans/page.html", context, status=400 if posted else 200)


@require_POST
def judge(request: Request, project_name: str, measurement_id: int) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    measurement = get_measurement(request.user, project, measurement_id)
    start(judging_job(request.user, measurement, **cleaned(ModelChoiceForm(project, request.POST))))
    return redirect("plan-measurement", project.slug, measurement.pk)


def download_figures(request: Request, project_name: str, measurement_id: int) -> HttpResponse:
    project = get_project(request.user, project_name)
    measurement = get_measurement(request.user, project, measurement_id)
    by_run = dict(measurement.paired_runs.values_list("run", "pairing"))
    figures = report(request.user, measurement) | {"by_run": by_run}
    return _attachment(figures, f"plan-decay-{measurement.pk}.json")


def download_probe(request: Request, project_name: str, measurement_id: int) -> HttpResponse:
    project = get_project(request.user, project_name)
    measurement = get_measurement(request.user, project, measurement_id)
    if measurement.probe is None:
        raise NotFound(f"This measurement has no probe. {measurement.summary.no_probe}")
    return _attachment(measurement.probe, f"probe-{measurement.pk}.json")


def _attachment(value: object, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(msgspec.json.encode(value), "application/json", headers=headers)


def _results(request: Request, measurement: PlanMeasurement) -> dict[str, Any]:
    summary = measurement.summary
    deviations, lead = deviations_in(request.user, measurement)
    page = paginate(request, measurement.paired_runs.select_related("run").order_by("run"), 25)
    refused = [entry for entry in summary.left_out if entry.cause != "no_plan"]
    return {
        "measurement": measurement,
        "summary": summary,
        "steps": summary.curves.by_step(),
        "first_step": next(row for row in summary.curves.by_step() if row.signal.step == 1),
        "charts": [decay_chart(summary), heat_map(summary)],
        "lead": lead,
        "judge_form": ModelChoiceForm(measurement.project, auto_id="judge_%s"),
        "page": page,
        "rows": [(paired, deviations.get(paired.run_id)) for paired in page],
        "without_plan": len(summary.left_out) - len(refused),
        "refused_count": len(refused),
        "refused": refused[:LISTED_REFUSALS],
    }
