"""Finds the tool calls that an agent wrote as text, and the results that came back as text."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from memory.files.json_values import as_list, joined, mapping, present, text, unpacked
from memory.formats.messages.message import read_call, tool_result
from memory.transcript import Message, ToolCall

Protocol = Callable[[str], tuple[str, list[ToolCall]]]
"""Takes an agent's text. Gives what is left of it, and the calls that were in it."""

# A tag that is never closed runs to the end, which also keeps matching linear.
THINK = re.compile(r"<(think|thinking)>(.*?)(?:</\1>|\Z)", re.DOTALL)
TOOL_CALL = re.compile(r"<tool_call>(.*?)(</tool_call>|\Z)", re.DOTALL)
FUNCTION = re.compile(r"<function=([^<>\n]{1,200})>(.*?)(?:</function>|\Z)", re.DOTALL)
PARAMETER = re.compile(r"<parameter=([^<>\n]{1,200})>(.*?)(?:</parameter>|\Z)", re.DOTALL)
KEY_AND_VALUE = re.compile(
    r"<arg_key>([^<>]{1,200})</arg_key>\s*<arg_value>(.*?)(?:</arg_value>|\Z)", re.DOTALL
)
RESPONSE = re.compile(r"<tool_response>(.*?)(?:</tool_response>|\Z)", re.DOTALL)
BASH = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n(.*?)(\n```|\Z)", re.DOTALL)
ACTION_LABEL = re.compile(r"^Action(?: \d+)?:\s*", re.MULTILINE)
_ACTION = re.compile(r"([\w.-]+)(?:\s*\nAction Input(?: \d+)?:(.*)|\[(.*)\])", re.DOTALL)
NO_REPLY_EXPECTED = ("finish", "Finish")
NOT_ACTIONS = ("", "respond", "Final Answer")
"""How agents that must always act address the user."""


def tagged_calls(said: str) -> tuple[str, list[ToolCall]]:
    """`<tool_call>` around JSON or GLM's pairs, `<function=NAME>`, or ReAct's `Action:`."""
    calls: list[ToolCall] = []

    def take_function(found: re.Match[str]) -> str:
        named = {
            key: value.removeprefix("\n").removesuffix("\n")
            for key, value in PARAMETER.findall(found[2])
        }
        calls.append(read_call({"name": found[1], "arguments": named or found[2].strip()}))
        return ""

    def take_call(found: re.Match[str]) -> str:
        if FUNCTION.search(found[1]):
            return FUNCTION.sub(take_function, found[1]).strip()
        if mapping(call := unpacked(found[1].strip())).get("name"):
            calls.append(read_call(call))
        elif pairs := KEY_AND_VALUE.findall(found[1]):
            name = found[1].partition("<arg_key>")[0].strip()
            calls.append(read_call({"name": name, "arguments": dict(pairs)}))
        elif found[2] and found[1].strip():
            named = re.search(r"""["']name["']\s*:\s*["']([^"']{1,200})["']""", found[1])
            calls.append(ToolCall("", named[1] if named else "unknown", found[1].strip()))
        else:
            return found[0]
        return ""

    rest = FUNCTION.sub(take_function, TOOL_CALL.sub(take_call, said))
    return (rest, calls) if calls else _last_action(said)


def _last_action(said: str) -> tuple[str, list[ToolCall]]:
    """`NAME[INPUT]`, a name with an `Action Input:`, or JSON, as tau-bench's agents write it."""
    for label in list(ACTION_LABEL.finditer(said))[-1:]:
        action = said[label.end() :].rstrip()
        if found := _ACTION.fullmatch(action):
            call = {"name": found[1], "arguments": (found[2] or found[3] or "").strip()}
        else:
            call = mapping(unpacked(action))
        if text(call.get("name")) not in NOT_ACTIONS:
            return said[: label.start()], [read_call(call)]
    return said, []


def bash_block(said: str) -> tuple[str, list[ToolCall]]:
    """mini-swe-agent runs a reply's bash block only if there is exactly one."""
    blocks = [block for block in BASH.finditer(said) if block[2]]
    if len(blocks) != 1:
        return said, []
    rest = said[: blocks[0].start()] + said[blocks[0].end() :]
    return rest, [ToolCall("", "bash", {"command": blocks[0][1].removesuffix("\r")})]


def terminus_commands(said: str) -> tuple[str, list[ToolCall]]:
    """Terminus replies with JSON: an analysis, a plan and keystrokes."""
    start, end = said.find("{"), said.rfind("}") + 1
    reply = dict(mapping(unpacked(said[start:end])))
    if (
        not isinstance(reply.get("commands"), list)
        or not {"analysis", "state_analysis"} & reply.keys()
    ):
        return said, []
    commands = as_list(reply.pop("commands"))
    calls = [read_call({"name": "bash_command", "arguments": command}) for command in commands]
    if reply.pop("task_complete", None) or reply.pop("is_task_complete", None):
        calls.append(ToolCall("", "mark_task_complete", {}))
    prose = "\n".join(
        f"{key.capitalize()}: {text(value)}" for key, value in present(**reply).items()
    )
    return joined(said[:start].strip(), prose, said[end:].strip()), calls


def with_text_actions(
    messages: Iterable[Message], protocols: tuple[Protocol, ...] = (tagged_calls, terminus_commands)
) -> list[Message]:
    """Turn written calls into real ones. Only agents' text is read: prompts hold example tags."""
    messages = list(map(with_thoughts, messages))
    if any(message.tool_calls for message in messages):
        return messages
    read: list[Message] = []
    for message in messages:
        if message.role == "assistant":
            read.append(with_calls(message, protocols))
        elif read and _answers(message, read[-1]):
            read += _as_results(message)
        else:
            read.append(message)
    return read


def _answers(message: Message, previous: Message) -> bool:
    if message.role == "system" or message.from_harness:
        return False
    if previous.role == "tool":
        return message.content.startswith("<tool_response>")
    return bool(previous.tool_calls) and previous.tool_calls[-1].name not in NO_REPLY_EXPECTED


def with_thoughts(message: Message) -> Message:
    """Move an opening `<think>` block into the reasoning."""
    if message.role != "assistant" or "</think" not in message.content:
        return message
    said = message.content
    if "</think>" in said and "<think>" not in said:
        said = f"<think>{said}"  # Some chat templates open the tag in the prompt.
    opening = THINK.match(said.lstrip())
    if not opening or not opening[0].endswith(f"</{opening[1]}>"):
        return message
    thought = opening[2].strip()
    reasoning = (
        message.reasoning if thought in message.reasoning else joined(message.reasoning, thought)
    )
    return replace(message, content=said.lstrip()[opening.end() :].strip(), reasoning=reasoning)


def with_calls(message: Message, protocols: tuple[Protocol, ...]) -> Message:
    for protocol in protocols:
        rest, calls = protocol(message.content)
        if calls:
            return replace(message, content=rest.strip(), tool_calls=tuple(calls))
    return message


def _as_results(message: Message) -> Iterator[Message]:
    tagged = message.content.lstrip().startswith("<tool_response>")
    bodies = (
        [body.strip("\n") for body in RESPONSE.findall(message.content)]
        if tagged
        else [message.content]
    )
    for body in bodies:
        failed = message.is_error or tool_result(body).is_error
        yield replace(message, role="tool", content=body, is_error=failed, speaker="")
    if tagged and (rest := RESPONSE.sub("", message.content).strip()):
        yield replace(message, role="user", content=rest, from_harness=True)
