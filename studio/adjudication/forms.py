"""An adjudicator's own decision, for when no reviewer's label will do as it is."""

from functools import partial
from typing import Any, get_args, get_type_hints

from django import forms
from django.http import QueryDict

from annotation.agreement.adjudication import Case
from annotation.kinds import (
    KINDS,
    Body,
    CueVerdict,
    NoPivot,
    Pivot,
    Rating,
    ReminderVerdict,
)
from annotation.labels.categories import categories_of, category_titles
from annotation.labels.checks import Place, parse_body
from annotation.labels.scales import SCALES, Scale
from memory.errors import Refused
from studio.web.requests import cleaned

KIND_FOR_EVENT = {body.target: body.kind for body in (Rating, CueVerdict, ReminderVerdict)}


def _text(label: str) -> forms.Field:
    return forms.CharField(label=label, required=False, widget=forms.Textarea({"rows": 2}))


def _score(scale: Scale) -> forms.Field:
    anchors = f"{scale.question} 0: {scale.at_0}. 5: {scale.at_5}. 10: {scale.at_10}."
    return forms.IntegerField(min_value=0, max_value=10, help_text=anchors)


class DecisionForm(forms.Form):
    def __init__(self, place: Place, case: Case, data: QueryDict | None) -> None:
        """It starts from the final label, or else from the first that is shown."""
        labels = [*case.finals, *(label for own in case.by_speaker for label in own)]
        initial = (labels[0].body or {}) | {"turn": labels[0].turn} if labels else {}
        super().__init__(data, initial=initial)
        self.place, self.bodies = place, [label.body or {} for label in labels]
        self.fields.update(self.asked())

    def asked(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    def decision(self) -> tuple[Body, Place]:
        raise NotImplementedError


class PivotDecision(DecisionForm):
    def asked(self) -> dict[str, forms.Field]:
        run = self.place.run
        turn = partial(forms.IntegerField, required=False, min_value=0, max_value=run.turn_count)
        return {
            "turn": turn(label="Pivot turn (empty for no pivot)"),
            "category": forms.ChoiceField(choices=self._categories(), required=False),
            "evidence_turn": turn(),
            "reminder": _text("The reminder that would have helped"),
            "note": _text("Note"),
        }

    def decision(self) -> tuple[Body, Place]:
        values = cleaned(self)
        if (turn := values.pop("turn")) is None:
            note = values.pop("note")
            if any(value not in ("", None) for value in values.values()):
                raise Refused(
                    "A category, evidence and a reminder belong to a pivot. "
                    "Give its turn, or clear them to record that there is no pivot."
                )
            return parse_body(NoPivot.kind, {"note": note}), self.place
        values["quote"] = self._quote_from(values["evidence_turn"])
        return parse_body(Pivot.kind, values), self.place._replace(turn=turn)

    def _categories(self) -> list[tuple[str, str]]:
        """The project's, and any removed or imported one that a label here has."""
        project = self.place.run.project
        choices = {"": "None"} | {each.key: each.title for each in categories_of(project)}
        titles = category_titles(project)
        for key in (body.get("category", "") for body in self.bodies):
            choices.setdefault(key, f"{titles[key]} (removed)" if key in titles else key)
        return list(choices.items())

    def _quote_from(self, turn: int | None) -> dict[str, Any] | None:
        """The form has no field for selected words, so they stay with their evidence turn."""
        return self.initial.get("quote") if turn == self.initial.get("evidence_turn") else None


class EventDecision(DecisionForm):
    @property
    def kind(self) -> str:
        event = self.place.event
        if event is None or event.silent or event.kind not in KIND_FOR_EVENT:
            raise Refused("Only a pivot, a recall, a cue or a reminder can be adjudicated.")
        return KIND_FOR_EVENT[event.kind]

    def asked(self) -> dict[str, forms.Field]:
        fields: dict[str, forms.Field]
        if self.kind == Rating.kind:
            fields = {scale.name: _score(scale) for scale in SCALES}
        else:
            verdicts = get_args(get_type_hints(KINDS[self.kind])["verdict"])
            fields = {"verdict": forms.ChoiceField(choices=[(v, v) for v in verdicts])}
        return fields | {"correction": _text("What it should have said")}

    def decision(self) -> tuple[Body, Place]:
        return parse_body(self.kind, cleaned(self)), self.place


def decision_form(place: Place, case: Case, data: QueryDict | None = None) -> DecisionForm:
    return (EventDecision if place.event else PivotDecision)(place, case, data)
