from typing import Any

from django import forms

from memory.store.models import Project
from studio.llm.forms import ModelChoiceForm
from studio.llm.specs import model_choices
from studio.pivot_tests.jobs import MAX_SAMPLES, SAMPLES, SamplingChoices

SAME_MODEL = "same:"


class PivotTestForm(ModelChoiceForm):
    samples = forms.IntegerField(
        label="Samples each way", initial=SAMPLES, min_value=1, max_value=MAX_SAMPLES
    )
    judge = forms.ChoiceField(
        required=False,
        choices=lambda: [
            ("", "The same model, only where there is no call to compare"),
            (SAME_MODEL, "The same model, for all that comparison leaves open"),
            *((name, f"{title}, for all that is left open") for name, title in model_choices()),
        ],
    )

    def __init__(self, project: Project, data: Any = None) -> None:
        super().__init__(project, data)
        self.fields["model"].label = "The agent's model"

    @property
    def choices(self) -> SamplingChoices:
        model, judge = self.cleaned_data["model"], self.cleaned_data["judge"]
        samples = self.cleaned_data["samples"]
        return SamplingChoices(model, samples, model if judge == SAME_MODEL else judge or None)
