"""The memory log that the proactive-memory authors' code writes beside an ATIF trajectory."""

from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from memory.events import AnyEvent, BankOperation, BankUpdate, Failure, Intervention
from memory.files.json_values import Json, at, count, objects, text
from memory.formats.readers.log_file import LogFile
from memory.transcript import Transcript

ACTIONS: Final = ("update_status", "save_knowledge", "save_procedural", "delete")


def is_memory_log(record: Json) -> bool:
    return text(record.get("schema_version")).startswith("memory-trajectory")


def with_memory_log(run: Transcript, place: LogFile) -> Transcript:
    """Add the bank operations and silences, which the trajectory itself lacks."""
    if not place.source.name.startswith("trajectory."):
        return run
    found = place.absorb("trajectory_memory.json", is_memory_log)
    if found is None:
        return run
    logged = [
        event
        for step in objects(found[0].get("steps"))
        # `step_count` n precedes the n-th agent call. `step_id` only counts memory calls.
        if 0 < (turn := count(step.get("step_count")) or 0) <= len(run.turns)
        for event in _events(step, turn)
    ]
    decided = {event.turn for event in logged if isinstance(event, Intervention)}
    own = [e for e in run.events if not (isinstance(e, Intervention) and e.turn in decided)]
    return replace(run, events=tuple(sorted([*own, *logged], key=lambda event: event.turn)))


def _events(step: Json, turn: int) -> Iterator[AnyEvent]:
    if step.get("error"):
        yield Failure(turn=turn, stage="bank", reason=text(step["error"]))
        return
    if operations := tuple(_operations(step)):
        yield BankUpdate(turn=turn, operations=operations)
    reminder = text(step.get("context_for_action")) if step.get("should_inject") else ""
    reply = step.get("raw_response_phase2")
    if reminder or reply is None or "<no_intervention" in text(reply):
        yield Intervention(turn=turn, text=reminder or None)
    else:
        yield Failure(turn=turn, stage="intervention", reason="The reply held no decision.")


def _operations(step: Json) -> Iterator[BankOperation]:
    for operation in objects(step.get("operations")):
        name = text(operation.get("action")).removeprefix("memory_")
        error = text(operation.get("error")) or (
            "failed" if at(operation, "success") is False else ""
        )
        for action in ACTIONS:
            if name == action:
                content, entry = text(operation.get("content")), text(operation.get("memory_id"))
                yield BankOperation(action, content, entry, error=error)
