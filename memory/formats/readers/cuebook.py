"""Cuebook's own JSON Lines: a run on each line, with its memory events, replays and labels."""

import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from memory.errors import Refused
from memory.events import AnyEvent
from memory.files.json_values import Json, moment
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript, split_turns

VERSION = 1


def write(run: Transcript) -> bytes:
    """One line, which `read` turns back into an equal transcript."""
    fields = msgspec.to_builtins(replace(run, turns=()))
    del fields["turns"]
    messages = [message for turn in run.turns for message in turn.messages]
    line = msgspec.json.encode({"cuebook": VERSION, **fields, "messages": messages}).decode()
    # Other programs split lines at these too.
    return re.sub("[\x85\u2028\u2029]", lambda end: f"\\u{ord(end[0]):04x}", line).encode() + b"\n"


def recognises(record: Json) -> bool:
    return "cuebook" in record and "messages" in record


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    if record["cuebook"] != VERSION:
        raise Refused(f"only version {VERSION} of Cuebook's format is known here. Upgrade Cuebook.")
    try:
        messages = msgspec.convert(record["messages"], list[Message])
        run = msgspec.convert({"format": "cuebook", **record, "turns": []}, Transcript)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Refused(f"this is not valid in Cuebook's format: {error}.") from None
    if not messages:
        raise Refused("the run has no messages.")
    turns = split_turns(replace(m, timestamp=moment(str(m.timestamp))) for m in messages)
    labels = tuple(replace(label, created_at=moment(str(label.created_at))) for label in run.labels)
    run = replace(run, turns=turns, labels=labels, started_at=moment(str(run.started_at)))
    history = tuple(replace(change, at=moment(str(change.at))) for change in run.outcome_history)
    run = replace(run, outcome_history=history)
    _check_references(run)
    yield run


def _check_references(run: Transcript) -> None:
    carried = (carried.event for replay in run.replays for carried in replay.events)
    for event in (*run.events, *carried):
        if not all(0 <= turn <= len(run.turns) for turn in _turns_named(event)):
            raise Refused(f"a {event.kind} event names a turn that the run does not have.")
    events = {(r, e) for r, replay in enumerate(run.replays) for e in range(len(replay.events))}
    for label in run.labels:
        if label.turn is not None and not 0 <= label.turn < len(run.turns):
            raise Refused(f"a label is on turn {label.turn}, which the run does not have.")
        if not {label.event, label.other_event} <= {None, *events}:
            raise Refused("a label is on a memory event that the run does not have.")


def _turns_named(event: AnyEvent) -> tuple[int, ...]:
    return event.turn, *event.cites, getattr(event, "first_turn", 0), getattr(event, "last_turn", 0)
