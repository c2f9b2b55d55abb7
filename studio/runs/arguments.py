"""What a call is about, going by the names that agents' tools commonly give their arguments."""

import re

from memory.transcript import ToolCall

FILES = ("file_path", "path", "filePath", "filename", "file", "notebook_path", "target_file")
COMMANDS = ("command", "cmd", "keystrokes")
EDIT_PAIRS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old", "new"),
    ("search", "replace"),
)
_PATCHED_FILE = re.compile(r"\*\*\* (?:Update|Add|Delete) File: ([^\n\\\"]{1,300})")


def file_of(call: ToolCall) -> str:
    if named := _first_text(call, FILES):
        return named
    patched = "patch" in call.name and _PATCHED_FILE.search(call.arguments_text)
    return patched[1] if patched else ""


def command_of(call: ToolCall) -> str:
    return _first_text(call, COMMANDS)


def _first_text(call: ToolCall, names: tuple[str, ...]) -> str:
    if isinstance(call.arguments, str):
        return ""
    return next((value for value in map(call.arguments.get, names) if isinstance(value, str)), "")
