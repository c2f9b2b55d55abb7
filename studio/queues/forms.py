"""A queue's options, as a form."""

from typing import Any

from django import forms
from django.contrib.auth.models import User

from annotation.models import Queue
from annotation.queues.making import MAX_CLAIM_MINUTES, MAX_ITEMS, MAX_REVIEWS, possible_reviewers
from memory.store.models import Project


class QueueForm(forms.Form):
    name = forms.CharField(max_length=100)
    reviews_per_item = forms.IntegerField(
        min_value=1,
        max_value=MAX_REVIEWS,
        initial=1,
        label="Reviewers for each item",
        help_text="Two or more give you agreement. Each is blind to the others until they submit.",
    )
    all_reviewers = forms.BooleanField(
        required=False,
        initial=True,
        label="Everyone with the reviewer role takes part, including those who join later",
    )
    reviewers = forms.ModelMultipleChoiceField(
        User.objects.none(),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        label="People who take part by name",
        help_text="An owner who takes part is blind too, in totals and exports as well.",
    )
    claim_minutes = forms.IntegerField(
        min_value=1,
        max_value=MAX_CLAIM_MINUTES,
        initial=30,
        label="Minutes before a claim expires",
        help_text="After this, an item that was not submitted can go to somebody else.",
    )
    hide_suggestions = forms.BooleanField(
        required=False, label="Hide suggested pivots, so that they do not anchor reviewers"
    )

    def __init__(self, user: User, project: Project, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["reviewers"].queryset = possible_reviewers(user, project)  # type: ignore[attr-defined]

    def clean(self) -> None:
        if not self.cleaned_data.get("reviewers") and not self.cleaned_data["all_reviewers"]:
            self.add_error("reviewers", "Choose at least one person.")


class NewQueueForm(QueueForm):
    kind = forms.ChoiceField(
        choices=[
            (Queue.Kind.RUNS, "Runs, to find their pivots"),
            (Queue.Kind.RECALLS, "Their recalls, to rate them"),
        ],
        initial=Queue.Kind.RUNS,
        widget=forms.RadioSelect,
        label="Items",
    )
    sample = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_ITEMS,
        label="Take a random sample of",
        help_text="Leave it empty to take them all.",
    )
    field_order = ["name", "kind", "sample"]
