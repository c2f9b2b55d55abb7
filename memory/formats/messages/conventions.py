"""Ways of writing a call that ordinary replies use too, so that the run has to bear them out."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from memory.formats.messages.protocols import Protocol
from memory.transcript import Message, ToolCall

_RESULT = re.compile(
    r"\s*(?:<(?:tool_response|tool_result|information|observation|function_results)>"
    r"|(?i:observation|execution (?:result|output))\b[^\n:]{0,60}:"
    r"|\[\w{1,60}(?: [^\n]{0,300})?\] Result:|exitcode: |```output)"
)
SHELL_PROMPTS = ("(Open file: ", "bash-$")
FENCE = re.compile(r"^```(\S{0,40})[ \t\r]*$", re.MULTILINE)
_LAST_TAG = re.compile(r"</([A-Za-z][\w-]{0,60})>")
CHILD = re.compile(r"<(\w{1,60})>(.*?)(?:</\1>|\Z)", re.DOTALL)
NOT_TOOLS = ("answer", "final_answer", "solution", "submit", "finish", "think", "thinking")
LABEL = re.compile(r"^(?:\*\*)?(?:Action|ACTION|Act)(?: \d{1,4})?:(?:\*\*)?", re.MULTILINE)
_ENDING = re.compile(r"(?i:answer|final answer|finish|none|respond)\b|\{")
_FUNCTION = re.compile(r"([\w.]{1,60})\((.*)\)")


def is_marked_result(message: Message) -> bool:
    """The message says by itself that it is a tool's result."""
    return message.role == "tool" or (
        message.role == "user" and bool(_RESULT.match(message.content))
    )


def conventions_of(messages: Sequence[Message]) -> Iterator[Protocol]:
    """Those that an environment is seen to answer in this run."""
    exchanges = [
        (reply.content, following)
        for reply, following in pairwise(messages)
        if reply.role == "assistant" and not reply.tool_calls and following.role in ("user", "tool")
    ]
    answered = [said for said, following in exchanges if is_marked_result(following)]
    names = {_closing_tag(said) for said in answered}
    names |= {name for said, _ in exchanges if (name := _closing_tag(said)).startswith("execute")}
    if names := names - {"", "tool_call", "function", *NOT_TOOLS}:
        yield partial(named_element, names)
    labelled = [said for said, _ in exchanges if LABEL.search(said)]
    if 2 * len(labelled) >= len(exchanges) and any(action_line(said)[1] for said in labelled):
        yield action_line
    answered += (s for s, seen in exchanges if any(p in seen.content[-300:] for p in SHELL_PROMPTS))
    if any(fenced_command(said)[1] for said in answered):
        yield fenced_command


def _closing_tag(said: str) -> str:
    found = _LAST_TAG.fullmatch(said[max(said.rfind("</"), 0) :].rstrip())
    return found[1] if found else ""


def named_element(names: set[str], said: str) -> tuple[str, list[ToolCall]]:
    """A last element named after the tool: Cline's holds the arguments, CodeAct's the code."""
    name = _closing_tag(said)
    start = said.find(f"\n<{name}>") + 1 or said.find(f"<{name}>")
    if said.startswith(f"<{name}>"):
        start = 0
    if name in ("", *NOT_TOOLS) or start < 0:
        return said, []
    body = said[start + len(name) + 2 : said.rfind("</")].strip()
    children = {key: value.strip("\n") for key, value in CHILD.findall(body)}
    if children and not CHILD.sub("", body).strip():
        return said[:start], [ToolCall("", name, children)]
    is_tool = name in names or name.startswith("execute")
    return (said[:start], [ToolCall("", name, body)]) if is_tool else (said, [])


def fenced_command(said: str) -> tuple[str, list[ToolCall]]:
    """The last fenced block, as SWE-agent runs it. Fences inside it belong to it."""
    opened: list[re.Match[str]] = []
    block = None
    for fence in FENCE.finditer(said):
        if opened and not fence[1]:
            opening = opened.pop()
            block = block if opened else (opening, fence)
        else:
            opened.append(fence)
    if not block or not (code := said[block[0].end() : block[1].start()].strip()):
        return said, []
    language = block[0][1]
    is_shell = language in ("", "bash", "sh", "shell")
    call = ToolCall("", "bash", {"command": code}) if is_shell else ToolCall("", language, code)
    return said[: block[0].start()] + said[block[1].end() :], [call]


def action_line(said: str) -> tuple[str, list[ToolCall]]:
    """A closing `Action: go to shelf 1`, as in ALFWorld. In AgentBench, a block may follow it."""
    for label in list(LABEL.finditer(said))[-1:]:
        action, _, more = said[label.end() :].strip().partition("\n")
        rest, fenced = fenced_command(more)
        if not action or _ENDING.match(action) or rest.strip():
            break
        function = _FUNCTION.fullmatch(action.strip())
        name, arguments = (function[1], function[2]) if function else ("act", action.strip())
        call = ToolCall("", name, arguments)
        return said[: label.start()], fenced or [call]
    return said, []
