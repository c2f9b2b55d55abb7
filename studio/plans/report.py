"""A measurement as the command, the API and the download give it."""

from typing import Any

import msgspec
from django.contrib.auth.models import User

from annotation.kinds import PlanDeviation
from annotation.labels.plans import deciding_labels
from annotation.models import Label
from memory.plans.deviation import Lead, lead
from studio.plans.models import PlanMeasurement


def deviations_in(user: User, measurement: PlanMeasurement) -> tuple[dict[int, Label], Lead]:
    """Each run's first deviation, and the probe's lead. Both follow the labels as they change."""
    labels = deciding_labels(user, PlanDeviation, project=measurement.project_id)
    deviations, steps = {}, []
    rows = measurement.paired_runs.values_list("run", "plan_turn", "alarm_step")
    for run, plan_turn, alarm_step in rows:
        step = max((labels[run].turn or 0) - plan_turn, 0) if run in labels else 0
        if step:
            deviations[run] = labels[run]
        steps.append((alarm_step, step or None))
    return deviations, lead(steps)


def report(user: User, measurement: PlanMeasurement) -> dict[str, Any]:
    summary, probe = measurement.summary, measurement.probe
    figures = None
    if probe:
        figures = {"layer": probe.layer, "threshold": probe.threshold}
        figures["scores"] = summary.scores
        figures["lead"] = deviations_in(user, measurement)[1]
    return msgspec.to_builtins(
        {
            "id": measurement.pk,
            "model": measurement.model,
            "device": summary.device,
            "runs": summary.runs,
            **msgspec.structs.asdict(summary.curves),
            "baseline_holds": summary.curves.baseline_holds,
            "decay": summary.curves.decay,
            "has_reasoning": summary.has_reasoning,
            "probe": figures,
            "no_probe": summary.no_probe,
            "transfer": summary.transfer,
            "left_out": summary.left_out,
        }
    )
