"""Whether a label makes sense for the place that it points at."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from annotation.kinds import (
    KINDS,
    Action,
    Body,
    MissedReminder,
    Pivot,
    Preference,
    ReminderVerdict,
)
from annotation.labels.quotes import is_in_place
from memory.errors import Refused
from memory.store.models import Run, StoredEvent
from memory.store.turns import check_turn, load_turn
from memory.text.storable import storable_value


class Place(NamedTuple):
    """What a label points at: a run, one of its turns, or an event of one of its replays."""

    run: Run
    turn: int | None = None
    event: StoredEvent | None = None
    other_event: StoredEvent | None = None

    @classmethod
    def of_event(cls, event: StoredEvent, other: StoredEvent | None = None) -> "Place":
        return cls(event.replay.run, event.turn, event, other)


def parse_body(kind: str, fields: Mapping[str, Any]) -> Body:
    """Read a label from a form, a request or a file. Numbers may arrive as text."""
    if kind not in KINDS:
        raise Refused(f"{kind!r} is not a kind of label. Use one of: {', '.join(KINDS)}.")
    try:
        return msgspec.convert(storable_value(fields), KINDS[kind], strict=False)
    except msgspec.ValidationError as error:
        raise Refused(f"The {kind.replace('_', ' ')} was not saved: {error}.") from error


def check_label(body: Body, place: Place) -> None:
    _check_target(body, place)
    match body:
        case Pivot():
            _check_evidence(body, place.run)
        case Action():
            _check_action(body)
        case Preference():
            _check_pair(place)
        case MissedReminder() if place.event and not place.event.silent:
            raise Refused("This intervention is a reminder. Judge it, or correct its text.")
        case ReminderVerdict() if place.event and place.event.silent:
            raise Refused("This intervention is a silence. Mark it as a missed reminder instead.")


def _check_target(body: Body, place: Place) -> None:
    name = body.kind.replace("_", " ")
    found = place.event.kind if place.event else "run" if place.turn is None else "turn"
    if found != body.target:
        raise Refused(f"A {name} belongs on a {body.target}, and this is a {found}.")
    if place.other_event and not isinstance(body, Preference):
        raise Refused(f"A {name} points at one event. Only a preference has another.")
    if found == "turn":
        check_turn(place.run, place.turn or 0)


def _check_evidence(pivot: Pivot, run: Run) -> None:
    if pivot.evidence_turn is not None:
        check_turn(run, pivot.evidence_turn)
    if quote := pivot.quote:
        if pivot.evidence_turn is None:
            raise Refused("A quote needs the evidence turn that it comes from.")
        turn = load_turn(run, pivot.evidence_turn)
        if not is_in_place(quote, turn):
            raise Refused(f"The quote is not at that place in turn {turn.number}. Select it again.")


def _check_action(action: Action) -> None:
    if not action.content.strip() and not action.tool.strip():
        raise Refused("Write what the agent should have said, or name the tool to call.")
    if action.arguments.strip():
        try:
            msgspec.json.decode(action.arguments, type=dict)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Refused(f"The arguments must be a JSON object: {error}.") from error


def _check_pair(place: Place) -> None:
    other = place.other_event
    if other is None or other == place.event or other.kind != "recall":
        raise Refused("A preference needs two different recalls.")
    if other.replay.run_id != place.run.pk:
        raise Refused("The two recalls of a preference must belong to one run.")
