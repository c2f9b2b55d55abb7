"""The ways of writing a tool call as text that cannot be taken for anything else."""

import re
from collections.abc import Callable

from memory.files.json_values import as_list, joined, mapping, present, text, unpacked
from memory.formats.messages.message import read_call
from memory.transcript import ToolCall

Protocol = Callable[[str], tuple[str, list[ToolCall]]]
"""Takes an agent's text. Gives what is left of it, and the calls that were in it."""

# A tag that is never closed runs to the end, which also keeps matching linear.
TOOL_CALL = re.compile(r"<tool_call>(.*?)(</tool_call>|\Z)", re.DOTALL)
FUNCTION = re.compile(r"<function=([^<>\n]{1,200})>(.*?)(?:</function>|\Z)", re.DOTALL)
PARAMETER = re.compile(r"<parameter=([^<>\n]{1,200})>(.*?)(?:</parameter>|\Z)", re.DOTALL)
INVOKE = re.compile(r'<invoke name="([^"<>]{1,200})">(.*?)(?:</invoke>|\Z)', re.DOTALL)
NAMED_PARAMETER = re.compile(
    r'<parameter name="([^"<>]{1,200})">(.*?)(?:</parameter>|\Z)', re.DOTALL
)
AROUND_CALLS = re.compile(r"</?(?:tool_calls(?:_begin|_end)?|function_calls|minimax:tool_call)>")
KEY_AND_VALUE = re.compile(
    r"<arg_key>([^<>]{1,200})</arg_key>\s*<arg_value>(.*?)(?:</arg_value>|\Z)", re.DOTALL
)
BASH = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n(.*?)(\n```|\Z)", re.DOTALL)
ACTION_LABEL = re.compile(r"^Action(?: \d+)?:\s*", re.MULTILINE)
_WITH_INPUT = re.compile(r"(\w[^\n]{0,99})\n\s*Action Input(?: \d+)?:(.*)", re.DOTALL)
_IN_BRACKETS = re.compile(r"([\w.-]+)\[(.*)\]", re.DOTALL)
NOT_ACTIONS = ("", "respond", "Final Answer")
"""How agents that must always act address the user."""


def tagged_calls(said: str) -> tuple[str, list[ToolCall]]:
    """`<tool_call>` around JSON or GLM's pairs, `<function=NAME>`, or ReAct's `Action:`."""
    calls: list[ToolCall] = []

    def take_function(found: re.Match[str]) -> str:
        named = {
            key: value.removeprefix("\n").removesuffix("\n")
            for key, value in PARAMETER.findall(found[2]) or NAMED_PARAMETER.findall(found[2])
        }
        calls.append(read_call({"name": found[1], "arguments": named or found[2].strip()}))
        return ""

    def take_call(found: re.Match[str]) -> str:
        if "<invoke name=" in found[1][:40]:
            return found[1]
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
    if "<invoke name=" in rest:
        rest = INVOKE.sub(take_function, rest)
    return (AROUND_CALLS.sub("", rest), calls) if calls else _last_action(said)


def _last_action(said: str) -> tuple[str, list[ToolCall]]:
    """`NAME[INPUT]`, a name with an `Action Input:`, or JSON, as tau-bench's agents write it."""
    for label in list(ACTION_LABEL.finditer(said))[-1:]:
        action = said[label.end() :].rstrip()
        if found := _IN_BRACKETS.fullmatch(action) or _WITH_INPUT.fullmatch(action):
            call = {"name": found[1].strip(), "arguments": found[2].strip()}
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
