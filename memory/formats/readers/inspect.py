"""Inspect logs: a `.json` log, or one sample from the archive of an `.eval` log."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.formats.conversation import tool_schemas
from memory.formats.draft import Draft
from memory.formats.messages import read_message
from memory.formats.place import Place
from memory.formats.values import (
    Json,
    at,
    count,
    first,
    listed,
    mapping,
    moment,
    number,
    objects,
    outcome_of,
    present,
    text,
    usage_of,
)
from memory.transcript import Transcript, Usage

LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
ATTACHMENT = "attachment://"


def recognises(record: Json) -> bool:
    is_sample = {"id", "epoch", "target", "messages"} <= record.keys()
    return is_sample or (isinstance(record.get("eval"), dict) and "samples" in record)


def read(record: Json, place: Place) -> Iterator[Transcript | Refused]:
    if "eval" not in record:
        header = place.load("../_journal/start.json") or place.load("../header.json")
        yield _read_sample(record, mapping(at(header, "eval")))
        return
    for sample in objects(record.get("samples")):
        try:
            yield _read_sample(sample, mapping(record["eval"]))
        except Refused as error:
            yield Refused(f"sample {text(sample.get('id'))}: {error}")


def _read_sample(sample: Json, evaluation: Json) -> Transcript:
    attachments = mapping(sample.get("attachments"))
    events = objects(sample.get("events"))
    model_calls = [event for event in events if event.get("event") == "model"]
    by_reply = {
        _reply_key(at(e, "output", "choices", 0, "message"), attachments): e for e in model_calls
    }
    compactions = [
        e for e in events if e.get("event") == "compaction" and moment(e.get("timestamp"))
    ]
    given = sample.get("input")
    entries = (
        listed(sample.get("messages")) or listed(given) or [{"role": "user", "content": given}]
    )
    draft = Draft()
    for step, entry in enumerate(entries):
        messages = read_message(_resolved(entry, attachments), step)
        if messages[0].role == "assistant" and (
            call := by_reply.get(_reply_key(entry, attachments))
        ):
            time = moment(call.get("timestamp"))
            while time and compactions and (moment(compactions[0]["timestamp"]) or time) < time:
                sizes = compactions.pop(0)
                draft.compact(
                    "", count(sizes.get("tokens_before")), count(sizes.get("tokens_after"))
                )
            messages[0] = replace(
                messages[0], timestamp=time, usage=usage_of(at(call, "output", "usage"))
            )
        draft.add(*messages)
    scores = mapping(sample.get("scores"))
    value = at(next(iter(scores.values()), sample.get("score")), "value")
    reward = LETTERS.get(text(value), number(value))
    # A fraction from a scorer that reports no accuracy is a measurement, with no pass mark.
    is_verdict = not isinstance(value, float) or "accuracy" in text(
        at(evaluation, "scorers", 0, "metrics")
    )
    used = list(filter(None, map(usage_of, mapping(sample.get("model_usage")).values())))
    return draft.finish(
        "inspect",
        task_id=text(sample.get("id")),
        attempt=text(sample.get("epoch")),
        source_id=text(sample.get("uuid") or first(evaluation, "eval_id", "task_id")),
        benchmark=text(evaluation.get("task")),
        model=text(evaluation.get("model")),
        reward=reward,
        outcome=outcome_of(reward if is_verdict else None),
        started_at=moment(at(events, 0, "timestamp") or evaluation.get("created")),
        usage=Usage(sum(u.prompt_tokens for u in used), sum(u.completion_tokens for u in used))
        if used
        else None,
        tools=tool_schemas(_resolved(at(model_calls, 0, "tools"), attachments)),
        metadata=present(error=at(sample, "error", "message"), limit=at(sample, "limit", "type")),
        answer_key=present(
            target=sample.get("target"), scores=scores, metadata=sample.get("metadata")
        ),
    )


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
