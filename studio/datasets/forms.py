"""The recipe as a form. It lives in the page's address, so that a recipe can be linked to."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib.auth.models import User
from django.http import QueryDict

from annotation.datasets.kinds import KINDS, LABELS, formats_of
from annotation.datasets.recipe import CALLS, Recipe, read_recipe, recipe_fields
from annotation.datasets.trainers import TRAINERS
from memory.errors import Refused
from memory.store.access import projects_for
from memory.store.models import Project
from studio.datasets.goals import GOALS, goal_of
from studio.datasets.run_filter import run_query

FORMAT_TITLES = {"jsonl": "JSON Lines", "parquet": "Parquet", "csv": "CSV"} | {
    name: trainer.title for name, trainer in TRAINERS.items()
}
ROWS_TITLES = {
    "memory": "A memory model",
    "successful-runs": "The agent, from successful runs",
    "corrected-actions": "The agent, from corrected actions",
    "sampled-actions": "The agent, from the samples of pivot tests",
}
CHOICES = ("kind", "format", "rows")
FOR_CALLS = ("calls", "min_rating", "silence_ratio", "include_extractive")
FOR_TESTS = ("helped_only", "varying_only")
FOR_MEMORY = (*FOR_CALLS, *FOR_TESTS, "include_drafts")
FOR_RUNS = ("successful_only", "min_turns", "include_incomplete", "keep_ungrounded")
UNUSED_WITH = {
    "dpo": ("silence_ratio", "include_extractive"),
    "kto": ("include_extractive",),
    "oat": (*FOR_MEMORY, *FOR_RUNS, "rows"),
    LABELS: (*FOR_MEMORY, *FOR_RUNS, "rows", "max_tokens"),
    "verl": ("tool_calls",),
    "memory": ("tool_calls",),
    "successful-runs": (*FOR_MEMORY, "successful_only", "keep_ungrounded"),
    "corrected-actions": FOR_MEMORY,
    "sampled-actions": (*FOR_CALLS, *FOR_TESTS, "keep_ungrounded"),
}
"""The fields that a choice of kind, format or rows leaves without effect."""
OPPOSITES = {
    "keep_credentials": "scrub_credentials",
    "keep_emails": "scrub_emails",
    "keep_ungrounded": "grounded_only",
}
"""A box that is not ticked is not sent, so each box stands for what is off by default."""


def _check(label: str, hint: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=hint)


class RecipeForm(forms.Form):
    kind = forms.ChoiceField(choices=[(name, f"{k.title} ({name})") for name, k in KINDS.items()])
    format = forms.ChoiceField(label="Trainer or file format")
    rows = forms.ChoiceField(label="Rows for")
    projects = forms.MultipleChoiceField(
        label="Also draw on",
        widget=forms.CheckboxSelectMultiple,
        help_text="Only members of them all can open the dataset.",
    )
    calls = forms.MultipleChoiceField(
        label="Memory calls",
        choices=[(call, call) for call in CALLS],
        widget=forms.CheckboxSelectMultiple,
    )
    min_rating = forms.FloatField(
        label="Lowest rating on each criterion", min_value=0, max_value=10
    )
    silence_ratio = forms.FloatField(label="Silences per reminder", min_value=0, max_value=1000)
    outcome_weight = forms.FloatField(label="Weight of the outcome", min_value=0, max_value=1)
    min_turns = forms.IntegerField(label="Fewest turns in a run", min_value=0, max_value=10**6)
    max_tokens = forms.IntegerField(
        label="Most tokens in a row (0: any)", min_value=0, max_value=10**8
    )
    validation_share = forms.FloatField(label="Validation share", min_value=0, max_value=0.5)
    tool_calls = forms.ChoiceField(
        choices=[("native", "As calls"), ("text", "As text, for any chat template")]
    )
    successful_only = _check("Only runs that succeeded")
    helped_only = _check("Only reminders that helped", "In a pivot test.")
    varying_only = _check("Only pivots where outcomes vary", "In a pivot test.")
    include_drafts = _check("Add drafts that nobody accepted", "Their rows are flagged.")
    keep_ungrounded = _check("Keep ungrounded rows", "They teach a model to invent.")
    include_extractive = _check("Add unreviewed extractive text", "It teaches only heuristics.")
    include_incomplete = _check("Add runs with parts missing")
    keep_emails = _check("Keep e-mail addresses", "Otherwise each gets a stand-in.")
    keep_credentials = _check("Keep credentials")

    def __init__(self, user: User, project: Project, query: QueryDict) -> None:
        given: dict[str, Any] = {name: value for name, value in query.dict().items() if value}
        # The page sends one empty value with the ticks, to tell none of them from no choice.
        given["calls"] = [*filter(None, query.getlist("calls", list(CALLS)))]
        if goal := GOALS.get(query.get("goal", "")):
            given = {"format": query.get("format", ""), **goal.settings}
        data = _as_fields(Recipe(kind="sft")) | given | {"projects": query.getlist("projects")}
        super().__init__(data, label_suffix="")
        self.runs = run_query(query)
        others = projects_for(user).exclude(pk=project.pk).order_by("name", "pk")
        self.other_projects = list(others.values_list("slug", "name"))
        self.fields["projects"].choices = self.other_projects  # type: ignore[attr-defined]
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
        return {
            "visible_fields": [field for field in self if field.name not in (*CHOICES, "projects")]
        }

    @property
    def sources(self) -> dict[str, list[forms.BoundField]]:
        return {"visible_fields": [self["projects"]] if self.other_projects else []}

    @property
    def goal(self) -> str:
        return goal_of(self.data["kind"], self.data["rows"])

    @property
    def has_own_settings(self) -> bool:
        """Whether any of the settings that are folded away is not as its goal would have it."""
        usual = _as_fields(Recipe(kind="sft")) | (GOALS[self.goal].settings if self.goal else {})
        folded = (field.name for field in self.filters["visible_fields"])
        return not self.is_valid() or any(self.cleaned_data[n] != usual[n] for n in folded)

    @staticmethod
    def query_for(recipe: Recipe) -> str:
        return urlencode(_as_fields(recipe), doseq=True)

    def recipe(self) -> Recipe:
        if not self.is_valid():
            name, (problem, *_) = next(iter(self.errors.items()))
            raise Refused(f"{self[name].label}: {problem}")
        fields = dict(self.cleaned_data)
        if fields.get("calls") == []:
            raise Refused("No memory call is ticked, so there is nothing to export. Tick one.")
        fields |= {on: not fields.pop(keep) for keep, on in OPPOSITES.items() if keep in fields}
        return read_recipe(fields | {"runs": self.runs.urlencode() if self.reads_runs else ""})

    @property
    def reads_runs(self) -> bool:
        return self.data["kind"] != "oat"


def _as_fields(recipe: Recipe) -> dict[str, Any]:
    fields = recipe_fields(recipe)
    fields |= {keep: not fields.pop(on) for keep, on in OPPOSITES.items()}
    return fields
