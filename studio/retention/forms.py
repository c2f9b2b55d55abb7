"""Choosing the budget and the runs for a comparison."""

from django import forms

MAX_RUNS = 5_000


class CompareForm(forms.Form):
    percent = forms.IntegerField(
        label="Budget, in percent of each run",
        min_value=1,
        max_value=99,
        initial=25,
        help_text="Every policy gets this share of the tokens that follow the run's opening.",
    )
    runs = forms.IntegerField(
        label="Runs, at most",
        min_value=1,
        max_value=MAX_RUNS,
        initial=200,
        help_text="A larger project is sampled, in the same way each time.",
    )
    sweep = forms.BooleanField(
        label="Also try SAM at other page sizes", required=False, initial=True
    )
