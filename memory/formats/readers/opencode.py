"""OpenCode: `opencode export`, its server's list of messages, and `run --format json`."""

from collections.abc import Iterator

from msgspec.structs import replace

from memory.files.json_values import (
    Json,
    as_list,
    at,
    count,
    first,
    joined,
    mapping,
    moment,
    objects,
    present,
    text,
)
from memory.formats.messages.builder import RunBuilder, is_system
from memory.formats.messages.images import images_in
from memory.formats.messages.message import harness_error, read_call, read_message, tool_result
from memory.formats.readers.log_file import LogFile
from memory.formats.readers.sessions import NO_PROMPT, by_session, error_text
from memory.transcript import Message, Transcript, Usage


def recognises(record: Json) -> bool:
    return any(map(_is_message, as_list(record.get("messages"))[:5]))


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    entries = dict(enumerate(map(mapping, record["messages"])))
    yield from _session(mapping(record.get("info")), entries, place)


def recognises_row(row: Json) -> bool:
    return _is_message(row) or ("sessionID" in row and ("part" in row or "error" in row))


def read_rows(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    sessions = by_session(rows, lambda row: text(at(row.get("info") or row, "sessionID")))
    for name, own in sessions.items():
        yield from _session({"id": name}, own, place)


def _is_message(entry: Json) -> bool:
    return bool(at(entry, "info", "role")) and isinstance(entry.get("parts"), list)


def _session(session: Json, entries: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    infos = {step: mapping(entry.get("info")) for step, entry in entries.items()}
    steps = {text(info.get("id")): step for step, info in infos.items() if info}
    system = next(filter(None, (info.get("system") for info in infos.values())), None)
    instructions = joined(*map(text, as_list(system) or [system]))
    draft = RunBuilder([Message("system", instructions)] if instructions else [])
    reverted = steps.get(text(at(session, "revert", "messageID")))
    undone_from, kept_from, in_reply = None, None, False
    for step, entry in entries.items():
        info, parts = infos[step], objects(entry.get("parts") or [entry.get("part")])
        time = moment(at(info, "time", "created") or entry.get("timestamp"))
        stamp = {"timestamp": time, "source_step": step}
        if step == reverted:
            undone_from = len(draft.messages)
        if info.get("role") == "user":
            tails = (text(part.get("tail_start_id")) for part in parts)
            kept_from = steps.get(next(filter(None, tails), "none"))
            draft.add(*(replace(message, **stamp) for message in _request(parts)))
        elif info.get("summary") is True and not info.get("error"):
            _add_summary(draft, parts, kept_from, stamp)
        elif info.get("role", "assistant") == "assistant" and (info or "parts" not in entry):
            in_reply = in_reply and not info
            for part in parts:
                in_reply = _add_part(draft, part, in_reply, stamp)
                if child := at(part, "state", "metadata", "sessionId"):
                    place.folder.callers[text(child)] = text(part.get("callID"))
            if in_reply and (usage := _usage(info)):
                draft.continue_reply(Message("assistant", usage=usage))
        if error := info.get("error") or entry.get("error"):
            draft.add(replace(harness_error(error_text(error)), **stamp))
    if undone_from is not None:
        draft.rewind(undone_from)
    if draft.messages:
        yield draft.finish(
            "opencode" if steps else "opencode-stream",
            source_id=text(session.get("id")),
            parent_source_id=text(session.get("parentID")),
            parent_call_id=place.folder.callers.get(text(session.get("id")), ""),
            agent="OpenCode",
            model=next(filter(None, (text(info.get("modelID")) for info in infos.values())), ""),
            metadata=present(version=session.get("version"), title=session.get("title")),
            repairs=() if steps else (NO_PROMPT,),
        )


def _request(parts: list[Json]) -> list[Message]:
    said = [
        part if part.get("type") != "subtask" else {"type": "text", "text": part.get("prompt")}
        for part in parts
        if part.get("type") in ("text", "file", "subtask") and not part.get("ignored")
    ]
    by_harness = all(part.get("synthetic") for part in said)
    blocks = [
        {"type": "file", "source": part["filename"], "data": part.get("url")}
        if part.get("filename")
        else part
        for part in said
    ]
    request = {"role": "user", "content": blocks, "from_harness": by_harness}
    return read_message(request) if said else []


def _add_summary(draft: RunBuilder, parts: list[Json], kept_from: int | None, stamp: Json) -> None:
    def keeps(message: Message) -> bool:
        is_recent = kept_from is not None and (message.source_step or 0) >= kept_from
        return is_recent or is_system(message)

    def written(kind: str) -> str:
        return joined(*(text(part.get("text")) for part in parts if part.get("type") == kind))

    draft.add_summary(Message("user", written("text"), written("reasoning"), **stamp), keeps)


def _add_part(draft: RunBuilder, part: Json, in_reply: bool, stamp: Json) -> bool:
    """Gives whether a reply is open afterwards. Each step is one request to the model."""
    kind, said = part.get("type"), text(part.get("text"))
    if kind == "step-start":
        return False
    if kind == "step-finish":
        if in_reply:
            draft.continue_reply(Message("assistant", usage=_usage(part)))
        return False
    if kind == "tool":
        messages = _call_and_result(part)
    elif kind in ("text", "reasoning") and said:
        messages = [Message("assistant", *(("", said) if kind == "reasoning" else (said, "")))]
    else:
        return in_reply
    (draft.continue_reply if in_reply else draft.add)(*(replace(m, **stamp) for m in messages))
    return True


def _call_and_result(part: Json) -> list[Message]:
    state = mapping(part.get("state"))
    named = {"id": part.get("callID"), "name": part.get("tool"), "input": state.get("input")}
    reply = Message("assistant", tool_calls=(read_call(named),))
    if state.get("status") in ("pending", "running"):
        return [reply]
    failed = state.get("status") == "error" or at(state, "metadata", "exit") or None
    result = tool_result(first(state, "output", "error"), named["id"], error=failed)
    return [reply, replace(result, images=images_in(state.get("attachments")))]


def _usage(counted: Json) -> Usage | None:
    def total(*paths: tuple[str, ...]) -> int:
        return sum(count(at(counted, "tokens", *path)) or 0 for path in paths)

    prompt = total(("input",), ("cache", "read"), ("cache", "write"))
    completion = total(("output",), ("reasoning",))
    return Usage(prompt, completion) if prompt or completion else None
