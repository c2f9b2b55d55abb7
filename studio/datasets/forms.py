"""The recipe as a form. It lives in the page's address, so that a recipe can be linked to."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from annotation.datasets.kinds import KINDS, LABELS, formats_of
from annotation.datasets.recipe import CALLS, Recipe, read_recipe, recipe_fields
from annotation.datasets.trainers import TRAINERS
from memory.errors import Refused

FORMAT_TITLES = {"jsonl": "JSON Lines", "parquet": "Parquet", "csv": "CSV"} | {
    name: trainer.title for name, trainer in TRAINERS.items()
}
ROWS_TITLES = {
    "memory": "A memory model",
    "successful-runs": "The agent, from successful runs",
    "corrected-actions": "The agent, from corrected actions",
}
CHOICES = ("kind", "format", "rows")
FOR_MEMORY = ("calls", "min_rating", "silence_ratio", "include_extractive")
FOR_RUNS = ("successful_only", "min_turns", "include_incomplete", "grounded_only")
UNUSED_WITH = {
    "dpo": ("silence_ratio", "include_extractive"),
    "kto": ("include_extractive",),
    "oat": (*FOR_MEMORY, *FOR_RUNS, "rows", "runs"),
    LABELS: (*FOR_MEMORY, *FOR_RUNS, "rows", "max_tokens"),
    "verl": ("tool_calls",),
    "memory": ("tool_calls",),
    "successful-runs": (*FOR_MEMORY, "successful_only", "grounded_only"),
    "corrected-actions": FOR_MEMORY,
}
"""The fields that a choice of kind, format or rows leaves without effect."""
OPPOSITES = {"keep_credentials": "scrub_credentials", "keep_emails": "scrub_emails"}
"""A box that is not ticked is not sent, so each box stands for what is off by default."""


def _check(label: str, hint: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=hint)


class RecipeForm(forms.Form):
    kind = forms.ChoiceField(choices=[(name, f"{name}: {k.title}") for name, k in KINDS.items()])
    format = forms.ChoiceField(label="Format")
    rows = forms.ChoiceField(label="To train")
    calls = forms.MultipleChoiceField(
        label="Memory calls",
        choices=[(call, call) for call in CALLS],
        widget=forms.CheckboxSelectMultiple,
    )
    min_rating = forms.FloatField(label="Lowest mean rating to approve", min_value=0, max_value=10)
    silence_ratio = forms.FloatField(label="Silences per reminder", min_value=0, max_value=1000)
    outcome_weight = forms.FloatField(label="Weight of the outcome", min_value=0, max_value=1)
    min_turns = forms.IntegerField(label="Fewest turns in a run", min_value=0, max_value=10**6)
    max_tokens = forms.IntegerField(
        label="Most tokens in a row (0: any)", min_value=0, max_value=10**8
    )
    validation_share = forms.FloatField(label="Validation share", min_value=0, max_value=0.5)
    runs = forms.CharField(
        label="Run filter",
        max_length=2000,
        widget=forms.TextInput({"placeholder": "outcome=failure&q=refund"}),
        help_text="The part of the run list's address after the question mark.",
    )
    tool_calls = forms.ChoiceField(
        choices=[("native", "As calls"), ("text", "As text, for any chat template")]
    )
    successful_only = _check("Only runs that succeeded")
    grounded_only = _check("Grounded rows only", "Those whose evidence is in their prompt.")
    include_extractive = _check("Add unreviewed extractive text", "It teaches only heuristics.")
    include_incomplete = _check("Add runs with parts missing")
    keep_emails = _check("Keep e-mail addresses", "Otherwise each gets a stand-in.")
    keep_credentials = _check("Keep credentials")

    def __init__(self, query: QueryDict) -> None:
        defaults = recipe_fields(Recipe(kind="sft"))
        data: dict[str, Any] = defaults | {k: v for k, v in query.dict().items() if v}
        data["calls"] = query.getlist("calls") or CALLS
        super().__init__(data, label_suffix="")
        for field in self.fields.values():
            field.required = False
        if data["kind"] in KINDS:
            self._fit_to_kind(data)

    def _fit_to_kind(self, data: dict[str, Any]) -> None:
        """Offer only what applies, and move a choice that no longer does to one that does."""
        kind = data["kind"]
        self.fields["kind"].help_text = KINDS[kind].summary
        offers = {
            "format": {name: FORMAT_TITLES[name] for name in formats_of(kind)},
            "rows": {name: ROWS_TITLES[name] for name in KINDS[kind].builders or ["memory"]},
        }
        for name, offered in offers.items():
            self.fields[name].choices = offered.items()  # type: ignore[attr-defined]
            if data[name] not in offered:
                data[name] = next(iter(offered))
        unused = {name for choice in CHOICES for name in UNUSED_WITH.get(data[choice], ())}
        for name in unused if kind == "oat" else unused | {"outcome_weight"}:
            del self.fields[name]

    @property
    def choices(self) -> dict[str, list[forms.BoundField]]:
        return {"visible_fields": [field for field in self if field.name in CHOICES]}

    @property
    def filters(self) -> dict[str, list[forms.BoundField]]:
        return {"visible_fields": [field for field in self if field.name not in CHOICES]}

    @staticmethod
    def query_for(recipe: Recipe) -> str:
        fields = recipe_fields(recipe)
        fields |= {keep: not fields.pop(scrub) for keep, scrub in OPPOSITES.items()}
        return urlencode(fields, doseq=True)

    def recipe(self) -> Recipe:
        if not self.is_valid():
            name, (problem, *_) = next(iter(self.errors.items()))
            raise Refused(f"{self[name].label}: {problem}")
        fields = dict(self.cleaned_data)
        fields |= {scrub: not fields.pop(keep) for keep, scrub in OPPOSITES.items()}
        return read_recipe(fields)
