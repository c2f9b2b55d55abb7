"""Gemini CLI's saved sessions, as one document or as a journal, and its `stream-json` output."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from memory.files.json_values import (
    Json,
    as_list,
    at,
    first,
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
from memory.formats.messages.content import block_text
from memory.formats.messages.images import images_in
from memory.formats.messages.message import harness_error, read_call, read_message, tool_result
from memory.formats.readers.log_file import LogFile
from memory.formats.readers.sessions import by_session, error_text
from memory.transcript import Message, Transcript

NOTICES = ("info", "warning")
EDITS = ("$set", "$patch", "$rewindTo")
EVENTS = ("init", "message", "tool_use", "tool_result", "error", "result")
HARNESS_TEXT = ("<session_context>", "<state_snapshot>", "This is the Gemini CLI.")


def recognises(record: Json) -> bool:
    is_its_own = "projectHash" in record or any(map(_is_reply, objects(record.get("messages"))))
    return is_its_own and isinstance(record.get("messages"), list)


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    yield from _session(record, dict(enumerate(map(mapping, record["messages"]))), place)


def recognises_row(row: Json) -> bool:
    return ("projectHash" in row and "sessionId" in row) or _is_reply(row)


def is_further_row(row: Json) -> bool:
    is_message = row.get("type") in ("user", "gemini", "error", *NOTICES) and "content" in row
    return is_message or not row.keys().isdisjoint(EDITS)


def read_rows(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    for own in by_session(rows, lambda row: text(row.get("sessionId"))).values():
        header = next((row for row in own.values() if "projectHash" in row), {})
        yield from _session(header, own, place)


def _is_reply(row: Json) -> bool:
    return row.get("type") == "gemini" and "content" in row


def _session(header: Json, rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    draft, latest = RunBuilder(), _latest(rows.values())
    starts: dict[str, int] = {}
    steps: dict[str, int] = {}
    for step, row in rows.items():
        history = objects(at(row, "$set", "messages"))
        gone = set(map(text, as_list(at(row, "$patch", "removeIds"))))
        gone |= steps.keys() - {text(entry.get("id")) for entry in history} if history else set()
        if dropped := {steps.pop(key) for key in gone & steps.keys()}:
            draft.compact_steps(dropped)
        if (start := starts.get(text(row.get("$rewindTo")))) is not None:
            draft.rewind(start)
            steps = {key: one for key, one in steps.items() if starts[key] < start}
        for entry in history or [row]:
            key = text(entry.get("id")) or f"step {step}"
            if key not in starts and (said := _messages(latest.get(key, entry), draft)):
                starts[key], steps[key] = len(draft.messages), step
                time = moment(entry.get("timestamp"))
                draft.add(*(replace(one, timestamp=time, source_step=step) for one in said))
    if draft.messages:
        is_child = header.get("kind") == "subagent"
        yield draft.finish(
            "gemini-cli",
            source_id=text(header.get("sessionId")),
            # A sub-agent's file lies in a folder that is named after its parent's session.
            parent_source_id=place.source.path.parent.name if is_child else "",
            agent="Gemini CLI",
            model=next(filter(None, (text(row.get("model")) for row in rows.values())), ""),
            started_at=moment(header.get("startTime")),
        )


def _latest(rows: Iterable[Json]) -> dict[str, Json]:
    """A message is written again as it grows. A patch also shortens old ones, so it only adds."""
    latest: dict[str, Json] = {}
    for row in rows:
        if row.get("id"):
            latest[text(row["id"])] = row
        patch = mapping(row.get("$patch"))
        for update in (patch, *objects(patch.get("updates"))):
            if entry := latest.get(key := text(update.get("id"))):
                given = {text(call.get("id")): call for call in objects(update.get("toolCalls"))}
                calls = [
                    given.get(text(call.get("id")), {}) | present(**call)
                    for call in objects(entry.get("toolCalls"))
                ]
                latest[key] = update | present(**entry) | present(toolCalls=calls)
    return latest


def _messages(entry: Json, draft: RunBuilder) -> list[Message]:
    kind, content = entry.get("type"), entry.get("content")
    if kind == "error":
        return [harness_error(text(content))]
    if kind == "user":
        said = read_message({"role": "user", "content": [*map(_unwrapped, _parts(content))]})
        # Newer versions log each result twice: in its call, and as the user's next message.
        answered = {message.call_id for message in draft.open_turn() if message.call_id}
        return [
            replace(one, from_harness=one.role == "user" and one.content.startswith(HARNESS_TEXT))
            for one in said
            if one.call_id not in answered
        ]
    if kind != "gemini":
        return []
    calls = objects(entry.get("toolCalls"))
    parts = [part for part in _parts(content) if not (calls and at(part, "functionCall"))]
    reply, *ran = read_message({"role": "assistant", "content": parts})
    thoughts = (
        "\n".join(filter(None, (text(one.get("subject")), text(one.get("description")))))
        for one in objects(entry.get("thoughts"))
    )
    reply = replace(
        reply,
        reasoning=joined(*thoughts) or reply.reasoning,
        tool_calls=(*reply.tool_calls, *map(read_call, calls)),
        usage=usage_of(entry.get("tokens")),
    )
    return [reply, *ran, *(_result(call) for call in calls if call.get("result") is not None)]


def _parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [content]


def _unwrapped(part: Any) -> Any:
    """The CLI puts what a tool printed under `output`, and why it failed under `error`."""
    answer = mapping(at(part, "functionResponse"))
    response = mapping(answer.get("response"))
    if not response or not response.keys() <= {"output", "error"}:
        return part
    said = joined(text(response.get("output")), text(response.get("error")))
    failed = "error" in response or None
    return {"functionResponse": answer | {"response": said, "is_error": failed}}


def _result(call: Json) -> Message:
    parts = [*map(_unwrapped, _parts(call["result"]))]
    failed = call.get("status") in ("error", "cancelled") or None
    result = tool_result(
        joined(*map(_part_text, parts)), call.get("id"), name=call.get("name"), error=failed
    )
    return replace(result, images=images_in(parts))


def _part_text(part: Any) -> str:
    if answer := at(part, "functionResponse"):
        return text(at(answer, "response"))
    return block_text(part) if isinstance(part, dict) else text(part)


def recognises_event(row: Json) -> bool:
    kind = row.get("type")
    return (kind == "init" and "session_id" in row) or (kind == "tool_use" and "tool_id" in row)


def is_further_event(row: Json) -> bool:
    return row.get("type") in EVENTS


def read_events(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    for name, events in by_session(rows, lambda row: text(row.get("session_id"))).items():
        draft = RunBuilder()
        for step, event in _whole_events(events):
            stamp = {"timestamp": moment(event.get("timestamp")), "source_step": step}
            draft.add_item(*(replace(message, **stamp) for message in _of_event(event)))
        if draft.messages:
            used = (usage_of(present(**_totals(event))) for event in events.values())
            yield draft.finish(
                "gemini-cli-stream",
                source_id=name,
                agent="Gemini CLI",
                model=text(next(iter(events.values())).get("model")),
                usage=total_usage(used),
            )


def _totals(event: Json) -> Json:
    stats = mapping(event.get("stats"))
    return {"prompt_tokens": stats.get("input_tokens"), "output": stats.get("output_tokens")}


def _whole_events(events: dict[int, Json]) -> Iterator[tuple[int, Json]]:
    """A reply is printed in pieces, which may end within a word."""
    for is_piece, group in groupby(events.items(), lambda pair: pair[1].get("role") == "assistant"):
        pairs = list(group)
        if is_piece:
            said = "".join(text(event.get("content")) for _, event in pairs)
            pairs = [
                (
                    pairs[0][0],
                    {
                        "type": "message",
                        "role": "assistant",
                        "content": said,
                        "timestamp": pairs[0][1].get("timestamp"),
                    },
                )
            ]
        yield from pairs


def _of_event(event: Json) -> list[Message]:
    kind, call_id = event.get("type"), event.get("tool_id")
    if kind == "message":
        return read_message(event)
    if kind == "tool_use":
        return [Message("assistant", tool_calls=(read_call(event | {"id": call_id}),))]
    if kind == "tool_result":
        said, reason = text(event.get("output")), error_text(event.get("error"))
        said = said if reason in said else joined(said, reason)
        return [tool_result(said, call_id, error=event.get("status") == "error" or None)]
    reason = error_text(first(event, "error", "message"))
    return [harness_error(reason)] if reason else []
