"""The forms of the settings, account and invitation pages."""

from django import forms
from django.contrib.auth.forms import UserCreationForm

from annotation.kinds import MAX_TEXT_LENGTH
from annotation.labels.categories import MAX_CATEGORIES
from memory.store.models import Role
from studio.accounts.credentials import LOCAL_OWNER, users_named

PASSWORD_HINT = "At least 8 characters, and not a common password."


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=Role, initial=Role.REVIEWER)


class InvitationForm(RoleForm):
    places = forms.IntegerField(
        label="People who can use it", min_value=1, max_value=100, initial=1
    )


class GuidelinesForm(forms.Form):
    text = forms.CharField(
        label="What reviewers read beside each run",
        help_text="Markdown, without HTML or images.",
        required=False,
        max_length=MAX_TEXT_LENGTH,
        widget=forms.Textarea({"rows": 7}),
    )


class CategoryForm(forms.Form):
    key = forms.CharField(required=False, widget=forms.HiddenInput)
    title = forms.CharField(max_length=60, widget=forms.TextInput({"aria-label": "Title"}))
    meaning = forms.CharField(
        max_length=300, required=False, widget=forms.TextInput({"aria-label": "Meaning"})
    )


class _CategoryRows(forms.BaseFormSet):
    def add_fields(self, form: forms.Form, index: int | None) -> None:
        super().add_fields(form, index)
        for name, label in (("ORDER", "Position"), ("DELETE", "Remove")):
            if name in form.fields:
                form.fields[name].widget.attrs["aria-label"] = label
        # An unsaved edit follows its category, even if another owner has moved it to another row.
        row = form["key"].value() or f"new {(index or 0) - self.initial_form_count()}"
        for name, field in form.fields.items():
            field.widget.attrs["data-field"] = f"{row} {name}"


CategoryFormSet = forms.formset_factory(
    CategoryForm,
    _CategoryRows,
    extra=2,
    can_order=True,
    can_delete=True,
    can_delete_extra=False,
    max_num=MAX_CATEGORIES,
    absolute_max=2 * MAX_CATEGORIES,
)


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100, required=False)


class JoinForm(UserCreationForm):
    def __init__(self, data: dict[str, str] | None) -> None:
        super().__init__(data)
        self.fields["username"].label = "Name"
        self.fields["username"].help_text = "Shown beside your labels. Letters, digits and @.+-_"
        self.fields["password1"].help_text = PASSWORD_HINT
        self.fields["password2"].help_text = ""

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if name.casefold() == LOCAL_OWNER:
            raise forms.ValidationError("That name is reserved. Choose another.")
        if users_named(name):
            raise forms.ValidationError("That name is taken. Choose another, or sign in.")
        return name
