"""OpenTelemetry traces that follow the GenAI or the OpenInference conventions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from memory.errors import Refused
from memory.files.json_values import (
    Json,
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
from memory.formats.messages.message import harness_error
from memory.formats.messages.payloads import input_messages, output_messages
from memory.formats.readers.log_file import LogFile
from memory.formats.traces.spans import Span, is_export, is_span, nested, spans_of
from memory.formats.traces.steps import ModelStep, ToolStep, ancestors, silent_calls
from memory.formats.traces.stitching import add_outer_answer, stitch
from memory.transcript import Message, Transcript

KINDS = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "mlflow.spanType",
)
CHAT = ("llm", "chat", "chat_model", "call_llm", "text_completion", "generate_content")
NOT_CHAT = ("embedding", "embeddings", "retriever", "reranker", "guardrail", "evaluator")
WRAPPERS = ("agent", "invoke_agent", "chain", "workflow", "invoke_workflow", "task")
MODEL = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "ai.model.id",
    "mlflow.llm.model",
)
INPUT = (
    "gen_ai.input.messages",
    "ai.prompt.messages",
    "gcp.vertex.agent.llm_request",
    "gen_ai.prompt",
)
OUTPUT = ("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "gen_ai.completion")
TOOL_NAME = (
    "ai.toolCall.name",
    "gen_ai.tool.name",
    "tool.name",
    "tool_call.function.name",
    "traceloop.entity.name",
)
TOOL_INPUT = (
    "gen_ai.tool.call.arguments",
    "tool_arguments",
    "gen_ai.tool.args",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "mlflow.spanInputs",
    "gcp.vertex.agent.tool_call_args",
    "input.value",
    "traceloop.entity.input",
)
TOOL_OUTPUT = (
    "gen_ai.tool.call.result",
    "tool_response",
    "gen_ai.output",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "mlflow.spanOutputs",
    "gcp.vertex.agent.tool_response",
    "output.value",
    "traceloop.entity.output",
)
VERCEL_CALL = "ai.toolCall"
RAW_INPUT = ("input.value", "mlflow.spanInputs")
RAW_OUTPUT = ("output.value", "mlflow.spanOutputs")
NO_MESSAGES = (
    "Most instrumentation leaves messages out of spans unless told. For OpenTelemetry's own, set "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only: with `true`, older "
    "versions send them as log events, which are not read."
)


def recognises(row: Json) -> bool:
    return is_export(row) or is_span(row)


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript | Refused]:
    traces: dict[str, dict[int, Span]] = defaultdict(dict)
    for position, span in enumerate(span for row in rows.values() for span in spans_of(row)):
        traces[span.trace_id][position] = span
    silent = 0
    for spans in traces.values():
        if run := read_trace(spans):
            yield run
        else:
            silent += sum(map(is_model_call, spans.values()))
    if silent:
        yield Refused(no_messages(silent))


def is_model_call(span: Span) -> bool:
    is_vercels = not _kind(span) and span.name.endswith((".doGenerate", ".doStream"))
    return (_kind(span) in CHAT or is_vercels) and not span.error


def no_messages(calls: int) -> str:
    which = (
        "A model call's span holds" if calls == 1 else f"The spans of {calls:,} model calls hold"
    )
    return f"{which} no messages. {NO_MESSAGES}"


def read_trace(by_position: dict[int, Span]) -> Transcript | None:
    """The run in one trace's spans. There is none if no model or tool was called."""
    spans = {span.span_id: span for span in by_position.values()}
    positions = {span.span_id: position for position, span in by_position.items()}
    parents = {span.span_id: span.parent_id for span in spans.values()}
    models: dict[str, ModelStep] = {}
    tools = []
    for key, span in spans.items():
        if (
            _kind(span) in ("tool", "execute_tool")
            or span.name == VERCEL_CALL
            or "ai.toolCall.name" in span.attributes
        ):
            tools.append(_tool_step(span, positions[key]))
        elif _kind(span) not in NOT_CHAT:
            names = (_agent(spans[up]) for up in (key, *ancestors(key, parents)) if up in spans)
            step = _model_step(span, positions[key], next(filter(None, names), ""))
            if step.inputs or step.outputs:
                models[key] = step
    # Nested spans describe one request, and an agent's span repeats those within it.
    calls = {
        key: step for key, step in models.items() if _kind(spans[key]) not in WRAPPERS
    } or models
    outer = {up for key in calls for up in ancestors(key, parents)}
    draft = stitch([*(step for key, step in calls.items() if key not in outer), *tools])
    if not draft.messages:
        return None
    around = (key for key in models if key in outer)
    add_outer_answer(
        draft, (models[key] for key in sorted(around, key=lambda key: -spans[key].start))
    )
    ordered = sorted(spans.values(), key=lambda span: span.start)

    def earliest(*keys: str) -> str:
        return text(next(filter(None, (first(span.attributes, *keys) for span in ordered)), ""))

    dropped = sum(span.dropped for span in ordered if span.span_id in models or _kind(span))
    starts = {key: moment(span.start) for key, span in spans.items() if is_model_call(span)}
    silent = silent_calls(starts, calls, parents)
    gaps = (
        dropped and f"The sender dropped {dropped} attributes or events.",
        silent and no_messages(silent),
    )
    return draft.finish(
        "otlp",
        source_id=ordered[0].trace_id,
        agent=earliest("gen_ai.agent.name", "agent.name")
        or earliest("service.name").partition("unknown_service")[0],
        model=earliest(*MODEL),
        tools=next(filter(None, map(_tools, ordered)), ()),
        started_at=moment(ordered[0].start),
        metadata=present(session=earliest("gen_ai.conversation.id", "session.id")),
        incomplete=" ".join(gap for gap in gaps if gap),
    )


def _kind(span: Span) -> str:
    return text(first(span.attributes, *KINDS)).lower()


def _agent(span: Span) -> str:
    named = text(first(span.attributes, "gen_ai.agent.name", "agent.name"))
    return named or (span.name if _kind(span) == "agent" else "")


def tool_name(attributes: Json, span_name: str) -> str:
    """Empty if only the kind of span is named, so that it is matched to whichever call waits."""
    named = (text(attributes.get(key)) for key in TOOL_NAME)
    names = (*named, span_name.removeprefix("execute_tool "))
    return next(filter(None, (name.removeprefix(VERCEL_CALL).strip() for name in names)), "")


def _tool_step(span: Span, position: int) -> ToolStep:
    fields = span.attributes
    result = first(fields, *TOOL_OUTPUT)
    return ToolStep(
        position,
        moment(span.start),
        moment(span.end),
        name=tool_name(fields, span.name),
        call_id=text(
            first(fields, "gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
        ),
        arguments=first(fields, *TOOL_INPUT),
        result=(span.error or None) if result is None else result,
        failed=bool(span.error),
    )


def _model_step(span: Span, position: int, speaker: str) -> ModelStep:
    fields = {
        key: value for _, event in span.events for key, value in event.items()
    } | span.attributes
    inputs = input_messages(
        _open_inference(fields, "llm.input_messages")
        or nested(fields, "gen_ai.prompt")
        or first(fields, *INPUT)
        or _events(span, replies=False)
    )
    outputs = output_messages(
        _open_inference(fields, "llm.output_messages")
        or [
            {"role": "assistant", **reply} for reply in objects(nested(fields, "gen_ai.completion"))
        ]
        or first(fields, *OUTPUT)
        or _events(span, replies=True)
        or _any_agents_reply(fields.get("gen_ai.output"))
        or _vercels_reply(fields)
    )
    if _kind(span) in ("llm", "chat_model", "agent"):
        inputs = _fuller(inputs, first(fields, *RAW_INPUT), input_messages)
        outputs = _fuller(outputs, first(fields, *RAW_OUTPUT), output_messages)
    if inputs and inputs[0].role != "system":
        instructions = unpacked(fields.get("gen_ai.system_instructions"))
        inputs = system_prompt(instructions) + inputs
    if span.error and inputs and not outputs:
        outputs = [harness_error(f"The model call failed: {span.error}")]
    counts = {
        key.rpartition(".")[2]: value
        for key, value in fields.items()
        if key.rpartition(".")[0] in ("gen_ai.usage", "ai.usage")
    }
    counts |= mapping(fields.get("mlflow.chat.tokenUsage")) | present(
        prompt_tokens=fields.get("llm.token_count.prompt"),
        completion_tokens=fields.get("llm.token_count.completion"),
    )
    usage = usage_of({key: value for key, value in counts.items() if "cache" not in key})
    return ModelStep(position, moment(span.start), inputs, outputs, usage, speaker)


def _fuller(listed: list[Message], raw: Any, read: Callable[[Any], list[Message]]) -> list[Message]:
    """Flattened messages may lack their calls, which the raw request or response then has."""
    has_calls = any(message.tool_calls for message in listed)
    is_hollow = any(
        not message.text
        if message.role == "assistant"
        else message.role == "tool" and not has_calls
        for message in listed
    )
    if listed and not is_hollow:
        return listed
    whole = read(raw)
    return max(listed, whole, key=lambda said: sum(len(m.tool_calls) for m in said)) or whole


def _any_agents_reply(output: Any) -> list[Json]:
    listed = [call for call in objects(unpacked(output)) if "tool.name" in call]
    calls = [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in listed]
    said = present(tool_calls=calls) or present(content=text(output))
    return [{"role": "assistant", **said}] if said else []


def _vercels_reply(fields: Json) -> list[Json]:
    said = present(
        content=text(first(fields, "ai.response.text", "ai.response.object", "ai.result.text")),
        tool_calls=fields.get("ai.response.toolCalls"),
        reasoning=fields.get("ai.response.reasoning"),
    )
    return [{"role": "assistant", **said}] if said else []


def _open_inference(fields: Json, prefix: str) -> list[Json]:
    messages = [mapping(entry.get("message")) for entry in objects(nested(fields, prefix))]
    return [
        {
            **message,
            "content": message.get("content")
            or [part.get("message_content") for part in objects(message.get("contents"))]
            or None,
            "tool_calls": [call.get("tool_call") for call in objects(message.get("tool_calls"))],
        }
        for message in messages
    ]


def _events(span: Span, *, replies: bool) -> list[Json]:
    """The older GenAI convention, with one event for each message."""
    found = []
    for name, fields in span.events:
        body: Any = unpacked(first(fields, "content", "message"))
        if (
            name == "gen_ai.choice"
            if replies
            else name.startswith("gen_ai.") and name.endswith(".message")
        ):
            role = "assistant" if replies else name.split(".")[1]
            found.append(body if at(body, "role") else {**fields, "role": role, "content": body})
    return found


def _tools(span: Span) -> tuple[Json, ...]:
    fields = span.attributes
    flat = [unpacked(at(tool, "tool", "json_schema")) for tool in nested(fields, "llm.tools")]
    return tool_schemas(
        unpacked(first(fields, "gen_ai.tool.definitions", "mlflow.chat.tools"))
        or flat
        or nested(fields, "llm.request.functions")
    )
