"""SWE-agent's `.traj` files."""

from collections.abc import Iterator

from memory.files.json_values import Json, as_list, at, objects, present, text, unpacked, usage_of
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import read_conversation
from memory.formats.messages.message import tool_result
from memory.formats.readers.labels import with_ids_from_outside
from memory.formats.readers.log_file import LogFile
from memory.transcript import Transcript


def recognises(record: Json) -> bool:
    steps = record.get("trajectory")
    has_views = isinstance(steps, list) and "history" in record and "info" in record
    return has_views or any({"action", "observation"} <= step.keys() for step in objects(steps)[:1])


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    steps = objects(record["trajectory"])
    draft = RunBuilder(
        read_conversation(_history(record) if record.get("history") else _steps(steps))
    )
    # The last observation was never shown to the model, so only the other view has it.
    if draft.messages and draft.messages[-1].tool_calls and at(steps, -1, "observation"):
        draft.add(tool_result(steps[-1]["observation"]))
    stats = at(record, "info", "model_stats")
    run = draft.finish(
        "swe-agent",
        task_id=text(record.get("instance_id")),
        agent="SWE-agent",
        model=text(at(unpacked(record.get("replay_config")), "agent", "model", "name")),
        usage=usage_of({"input": at(stats, "tokens_sent"), "output": at(stats, "tokens_received")}),
        submission=text(at(record, "info", "submission")),
        metadata=present(
            exit_status=at(record, "info", "exit_status"), cost=at(stats, "instance_cost")
        ),
    )
    name, found, _ = place.source.name.partition(".traj")
    yield with_ids_from_outside(run, name if found else "")


def _history(record: Json) -> Iterator[tuple[int, Json]]:
    awaited = False
    for step, entry in enumerate(as_list(record["history"])):
        if at(entry, "is_demo"):
            continue
        if at(entry, "action") and not entry.get("tool_calls"):
            entry = _action(entry)
        elif awaited and at(entry, "role") == "user":
            entry = {**entry, "role": "tool"}
        awaited = bool(at(entry, "tool_calls"))
        yield step, entry


def _steps(steps: list[Json]) -> Iterator[tuple[int, Json]]:
    for position, step in enumerate(steps):
        yield position, _action(step)
        yield position, {"role": "tool", "content": step.get("observation")}


def _action(entry: Json) -> Json:
    """Without function calling, every action is a line for the shell, its own commands included."""
    call = {"name": "bash", "arguments": {"command": text(entry.get("action")).strip()}}
    return {"role": "assistant", "content": entry.get("thought"), "tool_calls": [call]}
