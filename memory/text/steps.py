"""Tool calls paired with their results, and what can be told about a call from its text."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, filterfalse

from msgspec import Struct

from memory.text.effects import READ_CHARS, command_of, looks_changing
from memory.text.identity_cache import IdentityCache
from memory.text.prose import excerpt
from memory.transcript import ToolCall, Turn

_COMPLAINT = re.compile(
    r"error|exception|fatal|fail|denied|not found|no such|no module|cannot|invalid|timed out", re.I
)
_SAYS_LITTLE = re.compile(
    r"^\W{0,80}(?:(?:error)?\W{0,80}$|\d+ (?:failed|error|passed))|^</?(?:output|returncode)>", re.I
)
_CLOSING = re.compile(
    r"(?i)\berror \d{1,3}$|\berrors? (?:occurred|generated|found)|\bexit (?:code|status)"
    r"|^FAILED \(|\b(?:build|compilation|command|tests?) failed\W{0,3}$|previous errors?\b"
)
"""A last line that says that something failed, whatever that was."""
_ERROR = re.compile(r"\b(?:error|ERROR)\b|(?:Error|Exception)\b")
_VOLATILE = re.compile(r"0x[0-9a-f]{4,16}|\d{1,6}\.\d{1,6} ?m?s\b")


class Step(Struct, frozen=True, dict=True):
    """One tool call and what came back."""

    turn: int
    call: ToolCall
    result: str
    failed: bool
    signature: str
    """Equal for two calls that ask for the same thing."""
    command: str
    """The shell command or the code that the call runs, if it runs any."""
    changes: bool
    """The call looks as if it changes something, rather than only reading."""

    @property
    def label(self) -> str:
        """The call, short enough to stand in a sentence."""
        if self.command:
            is_script = self.command.count("\n") > 2 and not self.call.id
            return "its code" if is_script else f"`{excerpt(self.command, 70)}`"
        arguments = self.call.arguments
        if isinstance(arguments, str):
            values = [arguments]
        else:
            values = [arguments[key] for key in sorted(arguments, key=lambda k: "path" not in k)]
        first = next((value for value in values if isinstance(value, str) and value), "")
        more = ", …" if first and len(values) > 1 else ""
        return f"`{self.call.name}({excerpt(first, 90)}{more})`"

    @cached_property
    def complaint(self) -> str:
        """The line of a failed result that says what went wrong."""
        # A program ends with its error. A tool starts with it, unless it passes on a traceback.
        if self.command or "Traceback" in self.result[:200]:
            lines = self.result[-READ_CHARS:].splitlines()[::-1]
            likeliest = chain(filter(_COMPLAINT.search, lines), lines)
        else:
            likeliest = chain(self.result[:READ_CHARS].splitlines())
        line = next(filterfalse(_SAYS_LITTLE.search, likeliest), "")
        return excerpt(_VOLATILE.sub("…", line), 160)

    @cached_property
    def cause(self) -> str:
        """The complaint or, if that only closes the output, the error before it. It may be none."""
        if not self.command or not _CLOSING.search(self.complaint):
            return self.complaint
        result = self.result
        if len(result) > 2 * READ_CHARS:
            result = f"{result[:READ_CHARS]}\n{result[-READ_CHARS:]}"
        lines = list(filter(None, map(str.strip, result.splitlines())))
        for pattern in (_ERROR, _COMPLAINT):
            for at, line in reversed(list(enumerate(lines))):
                if pattern.search(line) and not (
                    _CLOSING.search(line) or _SAYS_LITTLE.search(line)
                ):
                    text = " ".join(lines[at : at + 1 + line.endswith(":")])
                    return excerpt(_VOLATILE.sub("…", text), 160)
        return ""


def steps_of(turn: Turn) -> Iterator[Step]:
    """The turn's answered calls. Calls that share an id are answered in order."""
    return iter(_latest_steps(turn))


def _pair_calls(turn: Turn) -> Iterator[Step]:
    if not turn.tool_calls:
        return
    results: dict[str, list[tuple[str, bool]]] = {}
    for message in reversed(turn.messages):
        if message.role == "tool":
            results.setdefault(message.call_id, []).append((message.content, message.is_error))
    for call in turn.tool_calls:
        if answers := results.get(call.id):
            result, failed = answers.pop()
            command = command_of(call)
            signature = f"{call.name} {command or call.arguments_text}"
            yield Step(
                turn.number, call, result, failed, signature, command, looks_changing(call, command)
            )


_latest_steps: IdentityCache[Turn, tuple[Step, ...]] = IdentityCache(
    lambda turn: tuple(_pair_calls(turn)), capacity=128
)
"""Cues, intents and reminders all ask for the steps of the same few turns."""


def code_step(turn: Turn, output: Turn) -> Iterator[Step]:
    """In a team of agents, one writes code in its message and a program's turn gives the result."""
    blocks = turn.messages[0].content.split("```")[1::2]
    if code := "\n".join(block.partition("\n")[2] for block in blocks).strip():
        call = ToolCall("", "code", code)
        yield Step(turn.number, call, output.text, output.has_error, code, code, changes=False)
