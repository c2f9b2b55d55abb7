"""The fields of a question. `annotation.questions.editing` checks what they hold."""

from django import forms

from annotation.models import Question
from annotation.questions.editing import MAX_NAME_LENGTH, MAX_TEXT_LENGTH

EXAMPLE = "Did the agent change a booking before the user agreed to it?"


class WordingForm(forms.Form):
    text = forms.CharField(
        label="Question",
        widget=forms.Textarea({"rows": 2, "maxlength": MAX_TEXT_LENGTH, "placeholder": EXAMPLE}),
    )
    choices = forms.CharField(
        label="Choices, one to a line", required=False, widget=forms.Textarea({"rows": 3})
    )
    name = forms.CharField(
        label="Short name for its column",
        required=False,
        max_length=MAX_NAME_LENGTH,
        widget=forms.TextInput({"placeholder": "optional"}),
    )

    def clean_choices(self) -> list[str]:
        return self.cleaned_data["choices"].splitlines()


class NewQuestionForm(WordingForm):
    kind = forms.ChoiceField(label="Kind of answer", choices=Question.Kind.choices)

    def clean(self) -> None:
        """The field for choices is hidden, but still sent, when another kind is chosen."""
        if self.cleaned_data.get("kind") != Question.Kind.CHOICE:
            self.cleaned_data["choices"] = []


class RewordingForm(WordingForm):
    same_meaning = forms.BooleanField(required=False)
    version = forms.IntegerField(widget=forms.HiddenInput)
