"""Which tool calls change something, and which only read."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from memory.transcript import ToolCall

READ_CHARS = 4_000
"""How much of a command, or of each end of a result, is searched for patterns."""

_COMMAND_KEYS = ("command", "cmd", "keystrokes", "code", "script")
_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|python|^run$|^code$", re.I)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READING = frozenset(
    """analyse analyze answer ask browse calc calculate calculator can cat check compare compute
    count describe diff done estimate explain fetch find finish get glob grep has inspect is list
    locate look lookup ls ping preview query read recall respond retrieve search show summarise
    summarize think todo track validate verify view""".split()  # noqa: SIM905
)
_CHANGING = frozenset(
    """activate add append apply approve archive assign book buy cancel change charge clear close
    commit create deactivate delete deploy destroy disable drop edit editor enable erase exchange
    grant insert install kill lock make merge modify move patch pay place post publish purchase
    purge push put reboot refund reject remove rename replace reschedule reserve reset
    restart resume return revoke save sell send set submit suspend swap terminate toggle transfer
    truncate unlock update upload upsert wipe withdraw write""".split()  # noqa: SIM905
)
_HANDOFF = re.compile(r"^(?:transfer|escalate)_to_\w{0,60}(?:human|agent)|^hand_?off", re.I)
_CHANGING_COMMAND = re.compile(
    r"\b(?:rm|mv|cp|mkdir|touch|chmod|ln|tee|patch|apply_patch|install|uninstall|kill|export)\s"
    r"|\b(?:sed|perl) -\w{0,4}i|\.write(?:_text|lines)?\(|^(?:edit|create|insert|str_replace)\b"
    r"|\bgit (?:add|apply|checkout|cherry-pick|commit|merge|rebase|reset|restore|stash|switch)\b"
    r"|(?<![-=2&>])>>? ?(?!/dev/)[\w/.~$\"']{1,80}[./]\w"
)


class Effect(NamedTuple):
    changes: bool
    source: Literal["project", "log", "guess"]


class ToolEffects:
    """The project's setting decides, then the hints in the log's tool schemas, then a guess."""

    def __init__(
        self, tools: Iterable[dict[str, Any]] = (), setting: Mapping[str, bool] | None = None
    ) -> None:
        self.known = {name: Effect(changes, "log") for name, changes in _hints(tools)}
        self.known |= {name: Effect(does, "project") for name, does in (setting or {}).items()}

    def of_tool(self, name: str) -> Effect:
        """A tool whose name says nothing is taken to change things, which is the safer mistake."""
        return self.known.get(name) or Effect(_name_changes(name) is not False, "guess")

    def changes(self, call: ToolCall) -> bool:
        """Looks at the call alone, never at its result."""
        effect = self.of_tool(call.name)
        if effect.changes and (command := command_of(call)):
            return looks_changing(call, command)
        return effect.changes and not _only_views(call)


def looks_changing(call: ToolCall, command: str) -> bool:
    """Whether the call's own words say that it changes something."""
    if command:
        return bool(_CHANGING_COMMAND.search(command[:READ_CHARS]))
    return not _only_views(call) and bool(_name_changes(call.name))


def changing_part(command: str) -> str:
    """Of several shell commands joined together, the first that changes something."""
    parts = re.split(r"&&|\n|; ", command[:READ_CHARS])
    return next(filter(_CHANGING_COMMAND.search, parts), "")


def command_of(call: ToolCall) -> str:
    """The shell command or the code that the call runs, if it runs any."""
    if not _SHELL_TOOL.search(call.name):
        return ""
    if isinstance(call.arguments, str):
        return call.arguments.strip()
    given = next((call.arguments[key] for key in _COMMAND_KEYS if key in call.arguments), "")
    return " ".join(map(str, given)) if isinstance(given, list) else str(given).strip()


def _only_views(call: ToolCall) -> bool:
    return isinstance(call.arguments, dict) and call.arguments.get("command") == "view"


@lru_cache(maxsize=1024)
def _name_changes(name: str) -> bool | None:
    """The first verb decides: `get_refund` reads, and `update_list` changes."""
    if _HANDOFF.match(name):
        return False
    for word in _WORDS.findall(name[:200]):
        if (verb := word.lower()) in _READING or verb in _CHANGING:
            return verb in _CHANGING
    return None


def _hints(tools: Iterable[dict[str, Any]]) -> Iterable[tuple[str, bool]]:
    """MCP's `readOnlyHint` and `destructiveHint`, and tau2's `mutates_state`."""
    for tool in tools:
        function = tool.get("function")
        fields = {**tool, **function} if isinstance(function, dict) else dict(tool)
        if isinstance(annotations := fields.get("annotations"), dict):
            fields |= annotations
        name = str(fields.get("name"))
        if isinstance(reads := fields.get("readOnlyHint"), bool):
            yield name, not reads
        elif isinstance(mutates := fields.get("mutates_state"), bool):
            yield name, mutates
        elif fields.get("destructiveHint") is True:
            yield name, True
