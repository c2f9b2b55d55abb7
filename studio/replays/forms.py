"""The forms of the page for memory settings and replays."""

from typing import Any

from django import forms
from msgspec.structs import replace

from memory.errors import Refused
from memory.policies import POLICIES
from memory.settings import RECALL_MODES, REMINDER_MODES, MemorySettings
from memory.store.models import Project
from studio.llm.forms import BY_FILES, FileModelForm
from studio.llm.specs import EXTRACTIVE, FILES, model_choices, panel
from studio.replays.enqueue import check_settings

MAX_LIMIT = 10**9


def _number(label: str, hint: str = "", **options: Any) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=hint, **{"min_value": 0, **options})


def _limit() -> forms.IntegerField:
    widget = forms.NumberInput({"placeholder": "no limit"})
    return _number("At most", required=False, min_value=1, max_value=MAX_LIMIT, widget=widget)


class SettingsForm(forms.Form):
    policy = forms.ChoiceField(choices=[(name, kind.title) for name, kind in POLICIES.items()])
    trigger_tokens = _number("Trigger", "Past this, older turns leave the context.")
    window_tokens = _number("Window", "The context never grows past this.")
    page_tokens = _number("Page size", "The most that one cue stands for.")
    tail_tokens = _number("Recent tail", "What stays in view when turns leave.")
    recall = forms.ChoiceField(label="Recalls", choices=list(RECALL_MODES.items()))
    reminders = forms.ChoiceField(choices=list(REMINDER_MODES.items()))
    tokenizer = forms.CharField(
        required=False,
        max_length=100,
        help_text="A tokenizer that the operator installed. Leave it empty to estimate tokens.",
    )

    def __init__(self, data: Any, current: MemorySettings) -> None:
        super().__init__(data, initial={name: getattr(current, name) for name in self.base_fields})
        self.settings = current

    def clean(self) -> None:
        if not self.errors:
            self.settings = replace(self.settings, **self.cleaned_data)
            try:
                check_settings(self.settings)
            except Refused as refusal:
                raise forms.ValidationError("%(why)s", params={"why": refusal}) from refusal


class ReplayForm(FileModelForm):
    engine = forms.ChoiceField()
    outcome = forms.ChoiceField(
        label="Runs",
        required=False,
        choices=[("", "All"), ("failure", "Failed"), ("success", "Succeeded")],
    )
    limit = _limit()

    def __init__(self, project: Project, data: Any = None, *, with_models: bool = True) -> None:
        super().__init__(project, data, auto_id="replay_%s")
        fields: dict[str, Any] = self.fields
        models = [*model_choices(), BY_FILES] if with_models else []
        fields["engine"].choices = [(EXTRACTIVE, "Extractive (no model)"), *models]

    def clean(self) -> None:
        if not self.errors:
            self.cleaned_data["engine"] = self.named(self.cleaned_data["engine"])


class ScoringForm(FileModelForm):
    committee = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Tick at least one model to write the references."},
    )
    assessor = forms.ChoiceField()
    limit = _limit()

    def __init__(self, project: Project, data: Any = None) -> None:
        usual = panel()
        committee = [name or FILES for name in usual.committee]
        initial = {"committee": committee, "assessor": usual.assessor or FILES}
        super().__init__(project, data, auto_id="scoring_%s", initial=initial)
        fields: dict[str, Any] = self.fields
        fields["committee"].choices = fields["assessor"].choices = [*model_choices(), BY_FILES]

    def clean(self) -> None:
        if not self.errors:
            chosen = self.cleaned_data
            # Members are asked through the first, and one that writes files keeps their order.
            committee = sorted(chosen["committee"], key=lambda name: name != FILES)
            chosen["committee"] = list(map(self.named, committee))
            chosen["assessor"] = self.named(chosen["assessor"])
