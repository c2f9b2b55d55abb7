"""Langfuse: a trace with its observations, or the flat list of them that its exports give."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from memory.errors import Refused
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
from memory.formats.readers.otlp import VERCEL_CALL, tool_name
from memory.formats.traces.steps import ModelStep, ToolStep, ancestors, silent_calls
from memory.formats.traces.stitching import add_outer_answer, stitch
from memory.grades.scores import named_scores
from memory.transcript import Transcript

KINDS = (
    "GENERATION",
    "TOOL",
    "SPAN",
    "EVENT",
    "AGENT",
    "CHAIN",
    "RETRIEVER",
    "EVALUATOR",
    "EMBEDDING",
    "GUARDRAIL",
)
MODEL = ("model", "providedModelName", "provided_model_name")
NO_MESSAGES = (
    "Generations have neither input nor output. Langfuse leaves them out of the download of a "
    "large trace, and out of its API's answers unless the `io` fields are asked for."
)


def recognises(record: Json) -> bool:
    observations = objects(record.get("observations"))
    return any("type" in o and first(o, "startTime", "start_time") for o in observations)


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    trace = mapping(record.get("trace")) or record
    yield _read_trace(trace, list(map(mapping, as_list(record["observations"]))))


def recognises_row(row: Json) -> bool:
    is_timed = "startTime" in row or "start_time" in row
    return is_timed and row.get("type") in KINDS and bool(first(row, "traceId", "trace_id"))


def read_rows(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript | Refused]:
    traces: dict[str, list[Json]] = defaultdict(list)
    for row in rows.values():
        traces[text(first(row, "traceId", "trace_id"))].append(row)
    for trace_id, observations in traces.items():
        if not any(o["type"] in ("GENERATION", "TOOL") for o in observations):
            continue
        # The outermost observation stands for the trace.
        root = next((o for o in observations if not _parent(o)), observations[0])
        name = first(root, "traceName", "trace_name") or (not _parent(root) and root.get("name"))
        sides = {"input": None, "output": None} if root["type"] == "TOOL" or _parent(root) else {}
        try:
            yield _read_trace(root | sides | {"id": trace_id, "name": name or ""}, observations)
        except Refused as error:
            yield error


def _parent(observation: Json) -> str:
    return text(first(observation, "parentObservationId", "parent_observation_id"))


def _start(observation: Json) -> datetime | None:
    return moment(first(observation, "startTime", "start_time"))


def _read_trace(trace: Json, observations: list[Json]) -> Transcript:
    by_id = {text(o.get("id")): o for o in observations}
    parents = {key: _parent(o) for key, o in by_id.items()}
    generations = {
        key
        for key, o in by_id.items()
        if o.get("type") == "GENERATION" and first(o, "input", "output")
    }
    steps = {
        key: _model_step(o, position, text(at(by_id, parents[key], "name")))
        for position, o in enumerate(observations)
        if (key := text(o.get("id"))) in generations
    }
    outer = {up for key in generations for up in ancestors(key, parents)}
    models = [step for key, step in steps.items() if key not in outer]
    starts = {
        key: _start(o)
        for key, o in by_id.items()
        if o.get("type") == "GENERATION" and o.get("level") != "ERROR"
    }
    silent = silent_calls(starts, steps, parents)
    called = {call.name for step in models for m in step.outputs for call in m.tool_calls}
    tools = [
        _tool_step(o, position)
        for position, o in enumerate(observations)
        # Older traces have no TOOL type, only a span with the tool's name.
        if o.get("type") == "TOOL"
        or (
            o.get("type") == "SPAN"
            and (_tool_name(o) in called or text(o.get("name")).startswith(VERCEL_CALL))
        )
    ]
    if not models:
        asked = input_messages(trace.get("input")) or input_messages(text(trace.get("input")))
        answer = output_messages(trace.get("output"))
        ended = max(filter(None, (step.time for step in tools)), default=None)
        models = [ModelStep(None, None, asked, []), ModelStep(None, ended, [], answer)]
    draft = stitch([*models[:-1], *tools, models[-1]])
    if silent and not draft.messages:
        raise Refused(NO_MESSAGES)
    roots = (o for key, o in by_id.items() if key in outer - generations and not parents[key])
    ends = (ModelStep(None, None, [], output_messages(o.get("output"))) for o in (*roots, trace))
    # What a program returns may be its state, and not anything that the agent said.
    said = (end for end in ends if not any(m.content[:1] in "{[" for m in end.outputs[-1:]))
    add_outer_answer(draft, chain((step for key, step in steps.items() if key in outer), said))
    offers = (offered_tools(o.get(side)) for o in observations for side in ("input", "output"))
    return draft.finish(
        "langfuse",
        source_id=text(trace.get("id")),
        agent=text(trace.get("name")),
        model=text(next(filter(None, (first(o, *MODEL) for o in observations)), "")),
        tools=tool_schemas(next(filter(None, offers), None)),
        started_at=moment(trace.get("timestamp")),
        metadata=present(session=first(trace, "sessionId", "session_id"), tags=trace.get("tags")),
        incomplete=NO_MESSAGES if silent else "",
        # Scores have no common scale or direction (toxicity is one), so none is an outcome.
        scores=named_scores({text(s.get("name")): s for s in objects(trace.get("scores"))}),
    )


def _model_step(generation: Json, position: int, speaker: str) -> ModelStep:
    inputs = input_messages(generation.get("input"))
    if inputs and inputs[0].role != "system":
        inputs = system_prompt(at(unpacked(generation.get("output")), "instructions")) + inputs
    return ModelStep(
        position,
        _start(generation),
        inputs,
        output_messages(generation.get("output")),
        usage_of(first(generation, "usageDetails", "usage_details", "usage")),
        speaker,
    )


def _attributes(observation: Json) -> Json:
    """Those of the span that it was made from."""
    metadata = mapping(unpacked(observation.get("metadata")))
    return mapping(unpacked(metadata.get("attributes"))) or metadata


def _tool_name(observation: Json) -> str:
    return tool_name(_attributes(observation), text(observation.get("name")))


def _tool_step(tool: Json, position: int) -> ToolStep:
    output = tool.get("output")
    return ToolStep(
        position,
        _start(tool),
        moment(first(tool, "endTime", "end_time")),
        name=_tool_name(tool),
        call_id=text(
            at(unpacked(output), "tool_call_id") or _attributes(tool).get("ai.toolCall.id")
        ),
        arguments=tool.get("input"),
        result=first(tool, "statusMessage", "status_message") if output is None else output,
        failed=tool.get("level") == "ERROR",
    )
