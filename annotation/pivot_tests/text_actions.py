"""An agent that wrote its calls as text is shown them as text again, the way its prompt asks."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from memory.files.json_values import joined, mapping, text
from memory.formats.messages.actions import with_calls
from memory.formats.messages.conventions import action_line, fenced_command, named_element
from memory.formats.messages.protocols import (
    Protocol,
    bash_block,
    tagged_calls,
    terminus_commands,
)
from memory.llm.call_text import as_text, call_object, tagged_call, to_json
from memory.text.effects import command_of
from memory.transcript import Message, ToolCall, Turn

_NUMBERED_ON_IMPORT = re.compile(r"call_\d{1,9}")


class CallSyntax(NamedTuple):
    write: Callable[[Message], str]
    read: Protocol
    tags_results: bool = False

    def written(self, message: Message) -> Message:
        if message.role == "tool":
            return as_text(message) if self.tags_results else Message("user", message.content)
        if not message.tool_calls:
            return message
        return Message("assistant", self.write(message), message.reasoning)

    def parsed(self, reply: Message) -> Message:
        return reply if reply.tool_calls else with_calls(reply, (self.read,))


def call_syntax(turns: Sequence[Turn], has_schemas: bool) -> CallSyntax | None:
    """None for native calls. A written call has no id, and the opening shows its form."""
    calls = [call for turn in turns for call in turn.tool_calls]
    if not calls or not all(_NUMBERED_ON_IMPORT.fullmatch(call.id) for call in calls):
        return None
    opening, names = turns[0].text, {call.name for call in calls}
    if "<function=" in opening:
        is_wrapped = "<tool_call>" in opening
        return CallSyntax(_each(partial(_function, is_wrapped)), tagged_calls, is_wrapped)
    if "<invoke name=" in opening:
        return CallSyntax(_each(_invocation), tagged_calls)
    if "<tool_call>" in opening:
        write = _key_value_pairs if "<arg_key>" in opening else tagged_call
        return CallSyntax(_each(write), tagged_calls, tags_results=True)
    if has_schemas:
        return None
    if "bash_command" in names and '"keystrokes"' in opening:
        return CallSyntax(_terminus, terminus_commands)
    if all(f"<{name}>" in opening for name in names):
        return CallSyntax(_each(_element), partial(named_element, names))
    if "Action Input" in opening:
        return CallSyntax(_each(_action_input), tagged_calls)
    if any(f"{name}[" in opening for name in names) and "Action" in opening:
        return CallSyntax(_each(lambda c: f"Action: {c.name}[{c.arguments_text}]"), tagged_calls)
    if "Action:" in opening and '"arguments"' in opening:
        return CallSyntax(_each(lambda c: f"Action:\n{to_json(call_object(c))}"), tagged_calls)
    if names <= {"bash", "python"} and "```" in opening:
        fences = (fence for fence in ("mswea_bash_command", "bash") if f"```{fence}" in opening)
        fence = next(fences, "")
        read = bash_block if fence and names == {"bash"} else fenced_command
        return CallSyntax(_each(partial(_block, fence)), read)
    if "action:" in opening.lower() and all(isinstance(call.arguments, str) for call in calls):
        return CallSyntax(_each(_action), action_line)
    return None


def _each(write: Callable[[ToolCall], str]) -> Callable[[Message], str]:
    return lambda message: joined(message.content, *map(write, message.tool_calls))


def _fields(call: ToolCall, form: str) -> str:
    if isinstance(call.arguments, str):
        return call.arguments
    return "\n".join(form.format(name, text(value)) for name, value in call.arguments.items())


def _function(is_wrapped: bool, call: ToolCall) -> str:
    fields = _fields(call, "<parameter={}>{}</parameter>")
    written = f"<function={call.name}>\n{fields}\n</function>"
    return f"<tool_call>\n{written}\n</tool_call>" if is_wrapped else written


def _invocation(call: ToolCall) -> str:
    fields = _fields(call, '<parameter name="{}">{}</parameter>')
    return f'<invoke name="{call.name}">\n{fields}\n</invoke>'


def _key_value_pairs(call: ToolCall) -> str:
    fields = _fields(call, "<arg_key>{}</arg_key>\n<arg_value>{}</arg_value>")
    return f"<tool_call>{call.name}\n{fields}\n</tool_call>"


def _element(call: ToolCall) -> str:
    return f"<{call.name}>\n{_fields(call, '<{0}>{1}</{0}>')}\n</{call.name}>"


def _action_input(call: ToolCall) -> str:
    return f"Action: {call.name}\nAction Input: {call.arguments_text}"


def _action(call: ToolCall) -> str:
    said = call.arguments_text
    return f"Action: {said}" if call.name == "act" else f"Action: {call.name}({said})"


def _block(shell_fence: str, call: ToolCall) -> str:
    return f"```{shell_fence if call.name == 'bash' else call.name}\n{command_of(call)}\n```"


def _terminus(message: Message) -> str:
    analysis, _, plan = message.content.removeprefix("Analysis: ").partition("\nPlan: ")
    commands = [mapping(c.arguments) for c in message.tool_calls if c.name == "bash_command"]
    is_complete = len(commands) < len(message.tool_calls)
    return to_json(
        {"analysis": analysis, "plan": plan, "commands": commands, "task_complete": is_complete}
    )
