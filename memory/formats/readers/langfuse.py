"""Langfuse traces, from its export or its API."""

from collections.abc import Iterator

from memory.files.json_values import (
    Json,
    as_list,
    at,
    first,
    mapping,
    moment,
    objects,
    present,
    text,
    unpacked,
    usage_of,
)
from memory.formats.messages.conversation import system_prompt, tool_schemas
from memory.formats.messages.payloads import input_messages, offered_tools, output_messages
from memory.formats.readers.log_file import LogFile
from memory.formats.traces.steps import ModelStep, ToolStep, ancestors
from memory.formats.traces.stitching import stitch
from memory.grades.scores import named_scores
from memory.transcript import Transcript


def recognises(record: Json) -> bool:
    observations = objects(record.get("observations"))
    return any("type" in o and first(o, "startTime", "start_time") for o in observations)


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    trace = mapping(record.get("trace")) or record
    observations = [mapping(observation) for observation in as_list(record["observations"])]
    by_id = {text(o.get("id")): o for o in observations}
    parents = {
        key: text(first(o, "parentObservationId", "parent_observation_id"))
        for key, o in by_id.items()
    }
    generations = {
        key
        for key, o in by_id.items()
        if o.get("type") == "GENERATION" and first(o, "input", "output")
    }
    generations -= {up for key in generations for up in ancestors(key, parents)}
    models = [
        _model_step(o, position, text(at(by_id, parents[text(o.get("id"))], "name")))
        for position, o in enumerate(observations)
        if text(o.get("id")) in generations
    ]
    called = {call.name for step in models for m in step.outputs for call in m.tool_calls}
    tools = [
        _tool_step(o, position)
        for position, o in enumerate(observations)
        # Older traces have no TOOL type, only a span with the tool's name.
        if o.get("type") == "TOOL" or (o.get("type") == "SPAN" and text(o.get("name")) in called)
    ]
    if not models:
        asked = input_messages(trace.get("input")) or input_messages(text(trace.get("input")))
        answer = output_messages(trace.get("output"))
        ended = max(filter(None, (step.time for step in tools)), default=None)
        models = [ModelStep(None, None, asked, []), ModelStep(None, ended, [], answer)]
    draft = stitch([*models[:-1], *tools, models[-1]])
    offers = (offered_tools(o.get(side)) for o in observations for side in ("input", "output"))
    yield draft.finish(
        "langfuse",
        source_id=text(trace.get("id")),
        agent=text(trace.get("name")),
        model=text(next(filter(None, (o.get("model") for o in observations)), "")),
        tools=tool_schemas(next(filter(None, offers), None)),
        started_at=moment(trace.get("timestamp")),
        metadata=present(session=first(trace, "sessionId", "session_id"), tags=trace.get("tags")),
        # Scores have no common scale or direction (toxicity is one), so none is an outcome.
        scores=named_scores({text(s.get("name")): s for s in objects(trace.get("scores"))}),
    )


def _model_step(generation: Json, position: int, speaker: str) -> ModelStep:
    inputs = input_messages(generation.get("input"))
    if inputs and inputs[0].role != "system":
        inputs = system_prompt(at(unpacked(generation.get("output")), "instructions")) + inputs
    return ModelStep(
        position,
        moment(first(generation, "startTime", "start_time")),
        inputs,
        output_messages(generation.get("output")),
        usage_of(first(generation, "usageDetails", "usage_details", "usage")),
        speaker,
    )


def _tool_step(tool: Json, position: int) -> ToolStep:
    output = tool.get("output")
    return ToolStep(
        position,
        moment(first(tool, "startTime", "start_time")),
        moment(first(tool, "endTime", "end_time")),
        name=text(tool.get("name")),
        call_id=text(at(unpacked(output), "tool_call_id")),
        arguments=tool.get("input"),
        result=first(tool, "statusMessage", "status_message") if output is None else output,
        failed=tool.get("level") == "ERROR",
    )
