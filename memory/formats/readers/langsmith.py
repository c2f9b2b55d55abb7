"""LangSmith's runs. Those of one trace are one run here."""

from collections import defaultdict
from collections.abc import Iterator

from memory.files import limits
from memory.files.json_values import Json, at, first, moment, objects, present, text
from memory.formats.messages.conversation import tool_schemas
from memory.formats.messages.payloads import input_messages, output_messages
from memory.formats.messages.wrappers import joined_parts
from memory.formats.readers import chat
from memory.formats.readers.log_file import LogFile
from memory.formats.traces.steps import ModelStep, ToolStep
from memory.formats.traces.stitching import stitch
from memory.transcript import Transcript


def recognises(row: Json) -> bool:
    return isinstance(row.get("run_type"), str) and "inputs" in row


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    traces: dict[str, list[tuple[int, Json]]] = defaultdict(list)
    for position, row in rows.items():
        trace = text(first(row, "trace_id", "id")) or str(position)
        traces[trace] += ((position, run) for run in _with_children(row, limits.NESTING))
    for trace, runs in traces.items():
        root = next((run for _, run in runs if not run.get("parent_run_id")), runs[0][1])
        around = present(run_id=trace, agent=root.get("name"), started_at=root.get("start_time"))
        steps = [step for position, run in runs if (step := _step(position, run))]
        if any(isinstance(step, ModelStep) and step.inputs for step in steps):
            settings = (at(run, "extra", "invocation_params") for _, run in runs)
            asked = next(filter(None, settings), None)
            yield stitch(steps).finish(
                "langsmith",
                source_id=trace,
                agent=text(root.get("name")),
                model=text(first(asked, "model", "model_name")),
                tools=tool_schemas(at(asked, "tools")),
            )
        elif entries := joined_parts([_said(root.get("inputs")), _said(root.get("outputs"))]):
            yield chat.read_entries(entries, around, "langsmith")


def _with_children(run: Json, depth: int) -> Iterator[Json]:
    yield run
    for child in objects(run.get("child_runs")) if depth else ():
        yield from _with_children(child, depth - 1)


def _said(side: object) -> object:
    return first(side, "messages", "input", "output", "question", "answer") or text(side or None)


def _step(position: int, run: Json) -> ModelStep | ToolStep | None:
    start, inputs, outputs = moment(run.get("start_time")), run.get("inputs"), run.get("outputs")
    if run.get("run_type") in ("llm", "chat_model"):
        return ModelStep(position, start, input_messages(inputs), output_messages(outputs))
    if run.get("run_type") != "tool":
        return None
    result = first(outputs, "output") or outputs or run.get("error")
    result = at(result, "kwargs") or result
    return ToolStep(
        position,
        start,
        moment(run.get("end_time")),
        name=text(run.get("name")),
        call_id=text(at(result, "tool_call_id")),
        arguments=inputs,
        result=result,
        failed=bool(run.get("error")),
    )
