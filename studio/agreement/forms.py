"""An adjudicator's own decision, for when no reviewer's label will do as it is."""

from functools import partial
from typing import Any, get_args, get_type_hints

from django import forms
from django.http import QueryDict

from annotation.categories import categories_of
from annotation.checks import Place, parse_body
from annotation.kinds import (
    KINDS,
    Body,
    CueVerdict,
    NoPivot,
    Pivot,
    Rating,
    ReminderVerdict,
)
from annotation.models import Label
from annotation.scales import SCALES, Scale
from memory.errors import Refused
from studio.web import cleaned

KIND_FOR_EVENT = {body.target: body.kind for body in (Rating, CueVerdict, ReminderVerdict)}


def _text(label: str) -> forms.Field:
    return forms.CharField(label=label, required=False, widget=forms.Textarea({"rows": 2}))


def _score(scale: Scale) -> forms.Field:
    anchors = f"{scale.question} 0: {scale.at_0}. 5: {scale.at_5}. 10: {scale.at_10}."
    return forms.IntegerField(min_value=0, max_value=10, help_text=anchors)


class DecisionForm(forms.Form):
    def __init__(self, place: Place, data: QueryDict | None, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.place = place
        self.fields.update(self.asked())

    def asked(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    def decision(self) -> tuple[Body, Place]:
        raise NotImplementedError


class PivotDecision(DecisionForm):
    def asked(self) -> dict[str, forms.Field]:
        run = self.place.run
        turn = partial(forms.IntegerField, required=False, min_value=0, max_value=run.turn_count)
        categories = [(category.key, category.title) for category in categories_of(run.project)]
        return {
            "turn": turn(label="Pivot turn (empty for no pivot)"),
            "category": forms.ChoiceField(choices=[("", "None"), *categories], required=False),
            "evidence_turn": turn(),
            "reminder": _text("The reminder that would have helped"),
            "note": _text("Note"),
        }

    def decision(self) -> tuple[Body, Place]:
        values = cleaned(self)
        if (turn := values.pop("turn")) is None:
            return parse_body(NoPivot.kind, {"note": values["note"]}), self.place
        return parse_body(Pivot.kind, values), self.place._replace(turn=turn)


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


def decision_form(
    place: Place, data: QueryDict | None = None, start: Label | None = None
) -> DecisionForm:
    initial = (start.body or {}) | {"turn": start.turn} if start else {}
    return (EventDecision if place.event else PivotDecision)(place, data, initial)
