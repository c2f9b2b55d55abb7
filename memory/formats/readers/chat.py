"""Lists of messages in any dialect: in a field of a record, or one to a record."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memory.errors import Refused
from memory.files.json_values import (
    Json,
    at,
    first,
    identifier,
    mapping,
    objects,
    text,
    unpacked,
    usage_of,
)
from memory.formats.messages.actions import with_text_actions
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import (
    is_entry,
    is_item,
    read_conversation,
    system_prompt,
    tool_schemas,
)
from memory.formats.messages.dialects import dialect_of, harmony, smolagents
from memory.formats.messages.run_fields import run_fields
from memory.formats.messages.wrappers import (
    REPLIES,
    SYSTEM,
    entries_of,
    list_name,
    sole_conversation,
)
from memory.formats.readers import mini_swe_agent, who_and_when
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript

AROUND = (*SYSTEM, "tools", "functions", "toolConfig", "usage", "kwargs")
ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")
RUN_OF_ROW = ("conversation_id", "session_id", "thread_id", "trajectory_id", "episode_id")
NOT_MESSAGES = (
    "`messages` is not a list of messages, each with a role and content. "
    "If it is a conversation, import it with a mapping that says where those are."
)


def recognises(record: Json) -> bool:
    return list_name(record) is not None or ("messages" in record and "type" not in record)


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    name = list_name(record)
    if name is None:
        raise Refused(NOT_MESSAGES)
    yield read_entries(entries_of(record, name), _without(record, name))


def recognises_elsewhere(record: Json) -> bool:
    return sole_conversation(record) is not None


def read_elsewhere(record: Json, place: LogFile) -> Iterator[Transcript]:
    """A record with one conversation, under names of its own. The outermost fields count most."""
    *way, name = sole_conversation(record) or ("",)
    around: Json = {}
    for key in way:
        around = _without(record, key) | around
        record = mapping(unpacked(record[key]))
    around = _without(record, name) | around
    yield read_entries(entries_of(around | {name: record[name]}, name), around)


def _without(record: Json, name: str) -> Json:
    return {key: value for key, value in record.items() if key != name}


def read_entries(entries: list[Any], around: Json, format: str = "") -> Transcript:
    """The run of these entries, with the system prompt, tools and ids of the fields around them."""
    messages = read_conversation(enumerate(entries))
    if not any(message.role == "system" for message in messages[:1]):
        system = first(around, *SYSTEM) or first(around.get("config"), *SYSTEM[3:])
        messages = system_prompt(system) + messages
    tools = first(around, "tools", "functions") or at(around, "toolConfig", "tools")
    fields = run_fields(around, without=(*REPLIES, *AROUND))
    fields["model"] = fields["model"] or text(at(around, "response", "model"))
    fields["tools"] = tool_schemas(unpacked(tools))
    fields["usage"] = usage_of(around.get("usage"))
    return _finish(messages, entries, fields, format)


def recognises_row(row: Json) -> bool:
    return is_entry(row)


def read_rows(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    if who_and_when.is_magentic(list(rows.values())):
        yield who_and_when.read_magentic(rows, place)
        return
    runs: dict[str, dict[int, Json]] = defaultdict(dict)
    name = ""
    for position, row in rows.items():
        name = identifier(first(row, *RUN_OF_ROW)) or name
        runs[name][position] = row
    for name, own in runs.items() if len(runs.keys() - {""}) > 1 else [("", rows)]:
        messages = read_conversation(own.items())
        if mini_swe_agent.is_its_conversation(messages):
            yield mini_swe_agent.read_messages(own, {}, place)
        else:
            yield _finish(messages, list(own.values()), {"source_id": name})


def _finish(
    messages: list[Message], entries: list[Any], fields: dict[str, Any], format: str = ""
) -> Transcript:
    if mini_swe_agent.is_its_conversation(messages) or at(entries, -1, "role") == "exit":
        return RunBuilder(mini_swe_agent.with_commands(messages)).finish("mini-swe-agent", **fields)
    messages = system_prompt(smolagents.system_prompt_of(entries)) + messages
    fields["tools"] = fields.get("tools") or tool_schemas(harmony.offered_tools(entries))
    acted = with_text_actions(messages)
    is_react = acted != messages and not any(message.tool_calls for message in messages)
    return RunBuilder(acted).finish(format or _format(entries, is_react), **fields)


def _format(entries: list[Any], is_react: bool) -> str:
    blocks = (block for entry in entries for block in objects(at(entry, "content")))
    if dialect := dialect_of(entries):
        return dialect
    if any(map(is_item, entries)):
        return "openai-responses"
    if any(block.get("type") in ANTHROPIC_BLOCKS for block in blocks):
        return "anthropic"
    if is_react:
        return "react"
    return "sharegpt" if any("from" in entry for entry in entries) else "openai-chat"
