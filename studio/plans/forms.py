"""Choosing what to measure with. Models are the operator's: a form never names a new one."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User

from memory.plans.measuring import Options
from memory.store.models import Project
from studio.plans.access import measurements_for
from studio.plans.models import PlanMeasurement

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class ProbeField(forms.ModelChoiceField):
    def label_from_instance(self, fitted: PlanMeasurement) -> str:
        return f"{fitted.project.name}, measurement {fitted.pk}: {fitted.model}"


class MeasureForm(forms.Form):
    model = forms.ChoiceField(
        help_text="It runs on the worker, which downloads it if need be. To offer others, list "
        "them as plans.models in settings.toml."
    )
    steps = forms.IntegerField(
        label="Steps after the plan",
        required=False,
        min_value=1,
        max_value=10_000,
        initial=10,
        help_text="Leave empty to read each run to its end.",
    )
    transfer = ProbeField(
        None,
        label="Also test the probe of",
        required=False,
        empty_label="No other measurement",
        help_text="Its model must be as wide as this one.",
    )
    strict = forms.BooleanField(label="Fit the probe with reasoning stripped", required=False)

    def __init__(self, user: User, project: Project, data: Any = None) -> None:
        super().__init__(data)
        offered = settings.OPERATOR.get("plans", {}).get("models", [SMALL_MODEL])
        used = measurements_for(user).filter(project=project).values_list("model", flat=True)
        names = dict.fromkeys([*used, *([offered] if isinstance(offered, str) else offered)])
        self.fields["model"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
        fitted = measurements_for(user).filter(probe__isnull=False).select_related("project")
        self.fields["transfer"].queryset = fitted.defer("summary", "options", "probe")  # type: ignore[attr-defined]

    def options(self) -> Options:
        chosen = self.cleaned_data
        transfer = chosen["transfer"].probe if chosen["transfer"] else None
        return Options(steps=chosen["steps"], strict=chosen["strict"], transfer=transfer)
