"""The form that starts an experiment. It offers the operator's names, and takes no address."""

from typing import Any

from django import forms

from memory.errors import Refused
from memory.rollouts.design import EXTRACTIVE, SCRIPTED, Design, TreeShape
from memory.rollouts.presets import PRESETS, TREES, TRIGGER_TOKENS, make_design
from studio.experiments.environments import environment_names
from studio.experiments.rollouts import World
from studio.llm.forms import BY_FILES, FileModelForm
from studio.llm.specs import model_choices, panel

USUAL = Design(arms=())
TREE_FIELDS = ("model", "branching", "depth", "assess")


def _number(label: str, usual: object, help_text: str = "") -> forms.IntegerField:
    """Left empty, it takes the comparison's own default."""
    widget = forms.NumberInput({"placeholder": f"{usual:,}" if isinstance(usual, int) else usual})
    return forms.IntegerField(
        label=label,
        required=False,
        min_value=1,
        max_value=10**12,
        help_text=help_text,
        widget=widget,
    )


def _models() -> list[tuple[str, str]]:
    return [*model_choices(), BY_FILES]


class ExperimentForm(FileModelForm):
    cap = None  # type: ignore[assignment]
    preset = forms.ChoiceField(
        label="Comparison", choices=[(name, preset.title) for name, preset in PRESETS.items()]
    )
    environment = forms.ChoiceField(choices=lambda: [(name, name) for name in environment_names()])
    agent = forms.ChoiceField(
        choices=lambda: [(SCRIPTED, "scripted (no model)"), *_models()],
        help_text="The script can do only the generated multihop tasks.",
    )
    engine = forms.ChoiceField(
        label="Memory engine",
        choices=lambda: [(EXTRACTIVE, "extractive (no model)"), *_models()],
    )
    tasks = _number("Tasks", USUAL.tasks)
    attempts = _number("Attempts at each", USUAL.attempts)

    trigger_tokens = _number("Trigger, in tokens", TRIGGER_TOKENS, "The window is twice this.")
    max_turns = _number("Turn cap of a rollout", USUAL.max_turns)
    max_tokens = _number("Token cap of a rollout", USUAL.max_tokens)
    token_cap = _number("Token cap in all", "none", "It stops there, and can go on later.")

    model = forms.ChoiceField(label="Model being trained", required=False, choices=_models)
    branching = _number("Siblings of a recall", TreeShape(model="").branching)
    depth = _number("Recalls branched in a row", TreeShape(model="").depth)
    assess = forms.BooleanField(label="Score with the committee and assessor", required=False)

    design: Design

    @property
    def sections(self) -> dict[str, dict[str, list[forms.BoundField]]]:
        """Each stands in for a form in parts/fields.html."""
        fields = [field for field in self if field.name != "file_model"]
        parts = {"main": fields[:6], "caps": fields[6:10], "trees": fields[10:]}
        return {name: {"visible_fields": part} for name, part in parts.items()}

    def clean(self) -> dict[str, Any]:
        choices = dict(self.cleaned_data)
        if self.errors:
            return choices
        del choices["token_cap"], choices["file_model"]
        choices |= {name: self.named(choices[name]) for name in ("agent", "engine", "model")}
        shape = {name: choices.pop(name) for name in TREE_FIELDS}
        try:
            tree = tree_shape(**shape) if choices["preset"] == TREES else None
            self.design = make_design(**choices, tree=tree)
            World(self.design)
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from refusal
        return self.cleaned_data


def tree_shape(model: str, branching: int | None, depth: int | None, assess: bool) -> TreeShape:
    usual, judges = TreeShape(model=model), panel()
    if assess and not (judges.committee and judges.assessor):
        raise Refused(
            "Scoring needs a committee and an assessor. Name them under [assessment] in "
            "settings.toml."
        )
    return TreeShape(
        model=model,
        branching=branching or usual.branching,
        depth=depth or usual.depth,
        committee=judges.committee if assess else (),
        assessor=judges.assessor if assess else "",
    )
