"""Inspect logs: a `.json` log, or one sample from the archive of an `.eval` log."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.files.json_values import (
    Json,
    as_list,
    at,
    count,
    first,
    identifier,
    joined,
    mapping,
    moment,
    objects,
    present,
    text,
    total_usage,
    usage_of,
)
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.content import content_text
from memory.formats.messages.conversation import tool_schemas
from memory.formats.messages.message import read_message
from memory.formats.readers.log_file import LogFile
from memory.grades.inspect_scores import sample_grade
from memory.transcript import Transcript

ATTACHMENT = "attachment://"


def recognises(record: Json) -> bool:
    is_sample = {"id", "epoch", "target"} <= record.keys() and (
        "messages" in record or "input" in record
    )
    return is_sample or (isinstance(record.get("eval"), dict) and "samples" in record)


def read(record: Json, place: LogFile) -> Iterator[Transcript | Refused]:
    if "eval" not in record and record.keys().isdisjoint(("messages", "events")):
        return  # An entry of the log's index, which repeats a sample's input.
    if "eval" not in record:
        header = place.load("../_journal/start.json") or place.load("../header.json")
        yield _read_sample(record, mapping(at(header, "eval")), place)
        return
    for sample in objects(record.get("samples")):
        try:
            yield _read_sample(sample, mapping(record["eval"]), place)
        except Refused as error:
            yield Refused(f"sample {text(sample.get('id'))}: {error}")


def _read_sample(sample: Json, evaluation: Json, place: LogFile) -> Transcript:
    attachments = mapping(sample.get("attachments"))
    events = objects(sample.get("events"))
    first_call = next((event for event in events if event.get("event") == "model"), {})
    scores = mapping(sample.get("scores"))
    draft = _conversation(sample, events, attachments)
    is_dangling = any(message.content.startswith(ATTACHMENT) for message in draft.messages)
    return draft.finish(
        "inspect",
        incomplete="A message is in an attachment that the log lacks." if is_dangling else "",
        task_id=identifier(sample.get("id")),
        attempt=identifier(sample.get("epoch")),
        source_id=text(sample.get("uuid") or first(evaluation, "eval_id", "task_id")),
        benchmark=text(evaluation.get("task")),
        model=text(evaluation.get("model")),
        **sample_grade(sample, evaluation, lambda: place.folder.scales.off_scale(place.source)),
        started_at=moment(at(events, 0, "timestamp") or evaluation.get("created")),
        usage=total_usage(map(usage_of, mapping(sample.get("model_usage")).values())),
        tools=tool_schemas(_resolved(first_call.get("tools"), attachments)),
        metadata=present(
            error=at(sample, "error", "message"),
            limit=at(sample, "limit", "type"),
            duration=sample.get("total_time"),
        ),
        answer_key=present(
            target=sample.get("target"), scores=scores, metadata=sample.get("metadata")
        ),
    )


def _conversation(sample: Json, events: list[Json], attachments: Json) -> RunBuilder:
    """The messages, with the times, token counts and compactions that only the events have."""
    model_calls = {
        _reply_key(at(event, "output", "choices", 0, "message"), attachments): event
        for event in events
        if event.get("event") == "model"
    }
    compactions = deque(
        (time, event)
        for event in events
        if event.get("event") == "compaction" and (time := moment(event.get("timestamp")))
    )
    given = sample.get("input")
    entries = as_list(sample.get("messages")) or as_list(given)
    draft = RunBuilder()
    for step, entry in enumerate(entries or [{"role": "user", "content": given}]):
        message, *results = read_message(_resolved(entry, attachments), step)
        call = message.role == "assistant" and model_calls.get(_reply_key(entry, attachments))
        if call:
            time = moment(call.get("timestamp"))
            while time and compactions and compactions[0][0] < time:
                shown = _resolved(_input_of(call, sample), attachments)
                _compact(draft, compactions.popleft()[1], shown, entries)
            message = replace(message, timestamp=time, usage=usage_of(at(call, "output", "usage")))
        draft.add(message, *results)
    return draft


def _input_of(call: Json, sample: Json) -> list[Json]:
    """What a model call was sent. Newer logs point into one pool of messages."""
    pool = objects(at(sample, "events_data", "messages"))
    spans = (as_list(span) for span in as_list(call.get("input_refs")))
    pooled = (pool[count(at(span, 0)) : count(at(span, 1))] for span in spans)
    return objects(call.get("input")) or [message for part in pooled for message in part]


def _compact(draft: RunBuilder, event: Json, shown: list[Json], entries: list[Any]) -> None:
    """The next model call's input tells what stayed. An `edit` rewrites messages in place."""
    before, after = count(event.get("tokens_before")), count(event.get("tokens_after"))
    steps = {text(at(entry, "id")): step for step, entry in enumerate(entries) if at(entry, "id")}
    stayed = {steps.get(text(message.get("id"))) for message in shown} - {None}
    if not stayed or event.get("type") == "edit":
        draft.compact("", before, after, known=event.get("type") == "summary")
        return
    written = (message for message in shown if text(message.get("id")) not in steps)
    summary = joined(*(content_text(message.get("content")) for message in written))
    draft.compact(summary, before, after, keeps=lambda message: message.source_step in stayed)


def _reply_key(message: Any, attachments: Json) -> str:
    """Older logs give messages no id."""
    known_by = at(message, "id") or at(message, "tool_calls", 0, "id") or at(message, "content")
    return text(_resolved(known_by, attachments))


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(ATTACHMENT):
        return attachments.get(value.removeprefix(ATTACHMENT), value)
    return value
