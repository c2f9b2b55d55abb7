"""Tool calls paired with their results, and what can be told about a call from its text."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain, filterfalse

from msgspec import Struct

from memory.text.prose import excerpt
from memory.transcript import ToolCall, Turn

READ_CHARS = 4_000
"""How much of a command, or of each end of a result, is searched for patterns."""

_COMMAND_KEYS = ("command", "cmd", "keystrokes", "code", "script")
_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|python|^run$|^code$", re.I)
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+")
_CHANGING_VERBS = frozenset(
    """add append apply book cancel change commit create delete disable edit editor enable exchange
    insert modify move patch pay place post refund refuel remove rename replace reset resume return
    save send set submit suspend swap toggle transfer update upload write""".split()  # noqa: SIM905
)
_CHANGING_COMMAND = re.compile(
    r"\b(?:rm|mv|cp|mkdir|touch|chmod|ln|tee|patch|apply_patch|install|uninstall|kill|export)\s"
    r"|\b(?:sed|perl) -\w{0,4}i|\.write(?:_text|lines)?\(|^(?:edit|create|insert|str_replace)\b"
    r"|\bgit (?:add|apply|checkout|cherry-pick|commit|merge|rebase|reset|restore|stash|switch)\b"
    r"|(?<![-=2&>])>>? ?(?!/dev/)[\w/.~$\"']{1,80}[./]\w"
)
_COMPLAINT = re.compile(
    r"error|exception|fatal|fail|denied|not found|no such|no module|cannot|invalid|timed out", re.I
)
_SAYS_LITTLE = re.compile(
    r"^\W{0,80}(?:(?:error)?\W{0,80}$|\d+ (?:failed|error|passed))|^</?(?:output|returncode)>", re.I
)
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


def steps_of(turn: Turn) -> Iterator[Step]:
    """The turn's answered calls. Calls that share an id are answered in order."""
    if not turn.tool_calls:
        return
    results: dict[str, list[tuple[str, bool]]] = {}
    for message in reversed(turn.messages):
        if message.role == "tool":
            results.setdefault(message.call_id, []).append((message.content, message.is_error))
    for call in turn.tool_calls:
        if answers := results.get(call.id):
            result, failed = answers.pop()
            command = _command(call)
            signature = f"{call.name} {command or call.arguments_text}"
            yield Step(
                turn.number, call, result, failed, signature, command, _changes(call, command)
            )


def code_step(turn: Turn, output: Turn) -> Iterator[Step]:
    """In a team of agents, one writes code in its message and a program's turn gives the result."""
    blocks = turn.messages[0].content.split("```")[1::2]
    if code := "\n".join(block.partition("\n")[2] for block in blocks).strip():
        call = ToolCall("", "code", code)
        yield Step(turn.number, call, output.text, output.has_error, code, code, changes=False)


def changing_part(command: str) -> str:
    """Of several shell commands joined together, the first that changes something."""
    parts = re.split(r"&&|\n|; ", command[:READ_CHARS])
    return next(filter(_CHANGING_COMMAND.search, parts), "")


def _command(call: ToolCall) -> str:
    if not _SHELL_TOOL.search(call.name):
        return ""
    if isinstance(call.arguments, str):
        return call.arguments.strip()
    given = next((call.arguments[key] for key in _COMMAND_KEYS if key in call.arguments), "")
    return " ".join(map(str, given)) if isinstance(given, list) else str(given).strip()


def _changes(call: ToolCall, command: str) -> bool:
    if command:
        return bool(_CHANGING_COMMAND.search(command[:READ_CHARS]))
    views = isinstance(call.arguments, dict) and call.arguments.get("command") == "view"
    return not views and _name_changes(call.name)


@lru_cache(maxsize=1024)
def _name_changes(name: str) -> bool:
    parts = [part.lower() for part in _NAME_PARTS.findall(name)]
    reads = not {"get", "list", "search", "find", "read", "check", "todo"}.isdisjoint(parts)
    return not reads and not _CHANGING_VERBS.isdisjoint(parts)
