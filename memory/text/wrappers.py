"""The envelopes in which harnesses put a command's output, such as `<returncode>`."""

import re
from typing import NamedTuple

import msgspec

LABELS = {
    **dict.fromkeys(("output", "stdout", "bash-stdout", "local-command-stdout"), ""),
    **dict.fromkeys(("tool_response", "tool_use_error", "error", "observation"), ""),
    **dict.fromkeys(("returncode", "exit_code"), "exit code"),
    **dict.fromkeys(("stderr", "bash-stderr", "local-command-stderr"), "stderr"),
    "exception": "exception",
    "warning": "warning",
    "output_head": "start",
    "elided_chars": "cut",
    "output_tail": "end",
}
MAX_FIELDS = 8
_OPENING = re.compile(rf"\s*<({'|'.join(LABELS)})>")
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Original token count): [^\n]{1,40}\n"
    r"|(?:Process exited with code|Exit code:) (?P<code>-?\d{1,4})\n){0,5}"
    r"(?:Output|OBSERVATION|(?:Execution output|EXECUTION RESULT) of \[\w{1,60}\]):\n"
    r"(?:\[STDOUT\]\n)?"
)
_JSON_OUTPUT = re.compile(r'"(?:output|stdout)": ?"')


class Field(NamedTuple):
    label: str
    text: str
    at: int


def unwrapped(text: str) -> list[Field]:
    """Empty unless the whole text is an envelope, so that tags in a file stay as they are."""
    if (header := _HEADER.match(text)) and (header["code"] or not text.startswith("Output")):
        body = text[header.end() :].lstrip("\n")
        code = Field("exit code", header["code"] or "", max(0, header.start("code")))
        return [code, Field("", body.rstrip(), len(text) - len(body))]
    return _json_fields(text) if text.startswith("{") else _tagged_fields(text)


def _tagged_fields(text: str) -> list[Field]:
    fields: list[Field] = []
    done = 0
    while len(fields) < MAX_FIELDS and (opening := _OPENING.match(text, done)):
        closing = f"</{opening[1]}>"
        if (end := text.rfind(closing, opening.end())) < 0:
            return []
        inner = text[opening.end() : end].lstrip("\n")
        fields.append(Field(LABELS[opening[1]], inner.rstrip(), end - len(inner)))
        done = end + len(closing)
    return [] if text[done:].strip() else fields


def _json_fields(text: str) -> list[Field]:
    if not _JSON_OUTPUT.search(text):
        return []
    try:
        values = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError):
        return []
    if len(values) > MAX_FIELDS or values.keys().isdisjoint(("output", "stdout")):
        return []
    fields, at = [], 0
    for name, raw in values.items():
        written = bytes(raw).decode()
        at = text.find(written, at)
        shown = msgspec.json.decode(raw).rstrip() if written.startswith('"') else written
        fields.append(Field(LABELS.get(name, name[:40]), shown, at))
    return fields
