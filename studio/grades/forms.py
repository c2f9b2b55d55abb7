"""The question of which score decides, and at what mark."""

from collections.abc import Sequence
from typing import Any

from django import forms

from memory.store.grading import ScoreRange


class PassMarkForm(forms.Form):
    score = forms.ChoiceField(label="Deciding score")
    at_most = forms.BooleanField(
        label="A run succeeds at",
        widget=forms.Select(choices=[("", "at least"), ("1", "at most")]),
        required=False,
    )
    mark = forms.FloatField(label="Pass mark", widget=forms.NumberInput({"step": "any"}))
    overrules = forms.BooleanField(
        label="Also for runs whose files give a verdict of their own", required=False
    )

    def __init__(self, ranges: Sequence[ScoreRange], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["score"].choices = [  # type: ignore[attr-defined]
            (one.name, f"{one.name} ({_span(one)})") for one in ranges
        ]


def _span(one: ScoreRange) -> str:
    if one.lowest == one.highest:
        return f"always {one.lowest:g}"
    return f"{one.lowest:g} to {one.highest:g}"
