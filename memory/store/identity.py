"""What makes two logs the same run, and two runs attempts at the same task."""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec

from memory.transcript import Message, Transcript, Turn

ID_ENDINGS = ("_id", "Id", "uuid", "_idx", "seed")

_encode = msgspec.json.Encoder(order="sorted").encode


def fingerprints(transcript: Transcript, *, images: bool = True) -> list[str]:
    """The fingerprint that the run had after each of its messages. The last is its own.

    Times, token counts and call ids are left out, since tools rewrite them when they save a log.
    """
    ids = ("", "") if transcript.ids_from_outside else (transcript.task_id, transcript.attempt)
    digest = hashlib.sha256(_encode((*ids, transcript.source_id)))
    found = []
    for turn in transcript.turns:
        for message in turn.messages:
            digest.update(_essence(message, images=images))
            found.append(digest.hexdigest()[:32])
    return found or [digest.hexdigest()[:32]]


def traits(agent: str, model: str, metadata: Mapping[str, Any], source_id: str) -> dict[str, str]:
    """What tells runs with one fingerprint apart, if both logs give it and it differs."""
    found = {"agent": agent, "model": model}
    found["version"] = metadata.get("agent_version") or metadata.get("version") or ""
    # A session's own id settles it. Its other ids may be those of its latest request.
    if not source_id:
        found |= {name: value for name, value in metadata.items() if name.endswith(ID_ENDINGS)}
    # ATIF requires a name and a version, so its writers put "unknown".
    return {name: str(value) for name, value in found.items() if value not in ("", "unknown")}


def starts_with(whole: Turn, short: Turn) -> bool:
    begun = whole.messages[: len(short.messages)]
    return list(map(_essence, begun)) == list(map(_essence, short.messages))


def is_beginning(short: Turn, whole: Turn) -> bool:
    """Whether a log that was cut within `whole` would end in `short`. A reply may span rows."""
    (begun, *so_far), (reply, *following) = short.messages, whole.messages
    return (
        all(
            not part or f"{text}\n\n".startswith(f"{part}\n\n")
            for part, text in ((begun.reasoning, reply.reasoning), (begun.content, reply.content))
        )
        and begun.tool_calls == reply.tool_calls[: len(begun.tool_calls)]
        and list(map(_essence, so_far)) == list(map(_essence, following[: len(so_far)]))
    )


def opening_request(transcript: Transcript) -> str:
    """What the run was asked to do: the first thing that a person said."""
    seen = [m for turn in transcript.turns for m in turn.messages if not m.unseen]
    asked = (m for m in seen if m.role == "user" and not m.from_harness and m.content.strip())
    anything = (message for message in seen if message.text)
    first = next(asked, None) or next(anything, None)
    return first.text if first else ""


def task_key(transcript: Transcript) -> str:
    if transcript.task_key:
        return transcript.task_key
    if transcript.task_id:
        return _short_hash((transcript.benchmark, transcript.task_id))
    # Harnesses put fixed instructions or a worked example first, so every opening request counts.
    opening = transcript.turns[0].messages if transcript.turns else ()
    asked = [m.content for m in opening if m.role == "user" and not m.from_harness]
    return _short_hash(" ".join("\n".join(asked or [opening_request(transcript)]).split()))


def _essence(message: Message, *, images: bool = True) -> bytes:
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    shown = [image.sha256 for image in message.images] if images else []
    text = message.role, message.speaker, message.content, message.reasoning
    return _encode((*text, calls, *shown))


def _short_hash(value: object) -> str:
    return hashlib.sha256(_encode(value)).hexdigest()[:32]
