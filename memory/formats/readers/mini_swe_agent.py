"""mini-swe-agent trajectories, with bash blocks (format 1) or native calls (1.1)."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from memory.files.json_values import Json, as_list, at, first, mapping, present, text
from memory.formats.messages.actions import with_text_actions
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import read_conversation
from memory.formats.messages.protocols import bash_block
from memory.formats.readers.labels import with_ids_from_outside
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript

FORMAT_ERROR = re.compile(r"Please always provide EXACTLY ONE action|(Tool call|Format) error:")
RESULT = re.compile(r'<returncode>|\{\s*"returncode":')
TIMEOUT = re.compile(r"The last command <command>")


def recognises(record: Json) -> bool:
    return "messages" in record and (
        text(record.get("trajectory_format")).startswith("mini-swe-agent")
        or {"exit_status", "model_stats"} <= mapping(record.get("info")).keys()
    )


def is_its_conversation(messages: list[Message]) -> bool:
    return any(m.role == "user" and RESULT.match(m.content) for m in messages)


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    yield read_messages(dict(enumerate(as_list(record["messages"]))), record, place)


def read_messages(entries: dict[int, Json], record: Json, place: LogFile) -> Transcript:
    messages = read_conversation(
        (step, entry) for step, raw in entries.items() for entry in _unwrapped(raw)
    )
    info = record.get("info")
    run = RunBuilder(with_commands(messages)).finish(
        "mini-swe-agent",
        task_id=text(record.get("instance_id")),
        agent="mini-swe-agent",
        model=text(at(info, "config", "model", "model_name")),
        submission=text(at(info, "submission")),
        metadata=present(
            exit_status=at(info, "exit_status"), cost=at(info, "model_stats", "instance_cost")
        ),
    )
    name = place.source.name
    return with_ids_from_outside(run, name.removesuffix(".traj.json") if ".traj" in name else "")


def _unwrapped(raw: Json) -> list[Json]:
    """Bring up what only `extra` holds: the time, the token counts and Gemini's reasoning."""
    if at(raw, "object") == "response":
        return as_list(raw.get("output"))
    response = at(raw, "extra", "response")
    lifted = present(
        timestamp=at(raw, "extra", "timestamp") or at(response, "created"),
        usage=at(response, "usage"),
        reasoning=first(at(response, "choices", 0, "message"), "reasoning_content", "reasoning"),
    )
    if at(raw, "extra", "returncode"):
        lifted["is_error"] = True
    if at(raw, "role") == "exit":
        lifted |= {"role": "user", "name": "exit"}
    return [{**mapping(raw), **lifted}]


def with_commands(messages: list[Message]) -> list[Message]:
    """Make calls of bash blocks, and results of the messages that answer a call."""
    read: list[Message] = []
    for message in with_text_actions(messages, (bash_block,)):
        if message.role != "user" and not TIMEOUT.match(message.content):
            read.append(message)
        elif TIMEOUT.match(message.content):
            read.append(replace(message, is_error=True))
        elif message.speaker == "exit" and read and read[-1].tool_calls:
            read.append(replace(message, role="tool", speaker=""))
        else:
            by_harness = message.speaker == "exit" or bool(FORMAT_ERROR.match(message.content))
            read.append(replace(message, from_harness=by_harness, speaker=""))
    return read
