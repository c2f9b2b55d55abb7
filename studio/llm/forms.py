"""The fields by which a page chooses a model and a cap. `llm/choice.html` shows them."""

from typing import Any

from django import forms

from memory.store.models import Project
from studio.llm.specs import FILES, file_model, model_choices
from studio.llm.spending import MAX_CAP

BY_FILES = (FILES, "Request files (no server)")


class CappedForm(forms.Form):
    cap = forms.IntegerField(
        label="Token cap",
        required=False,
        min_value=1,
        max_value=MAX_CAP,
        widget=forms.NumberInput({"placeholder": "no cap"}),
    )


class FileModelForm(CappedForm):
    file_model = forms.CharField(
        label="The model's name, for the file",
        required=False,
        max_length=200,
        help_text="As the service that answers the file calls it.",
    )

    def __init__(self, project: Project, data: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.project = project
        usual = file_model(project).removeprefix(FILES)
        self.fields["file_model"].widget.attrs["placeholder"] = usual

    def named(self, choice: str) -> str:
        """The name for a job's parameters."""
        if choice != FILES:
            return choice
        return file_model(self.project, self.cleaned_data.get("file_model", ""))


class ModelChoiceForm(FileModelForm):
    """Gives `model`, ready for a job's parameters, and `cap`."""

    model = forms.ChoiceField(choices=lambda: [*model_choices(), BY_FILES])

    def clean(self) -> None:
        if "model" in self.cleaned_data:
            self.cleaned_data["model"] = self.named(self.cleaned_data["model"])
        self.cleaned_data.pop("file_model", None)
