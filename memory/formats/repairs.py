"""Makes a transcript safe to store on either database and to write as strict JSON."""

import re
from typing import Any

import msgspec

from memory.errors import Refused
from memory.files import limits
from memory.files.records import TOO_DEEP
from memory.text.storable import storable
from memory.transcript import Transcript

SURROGATE = re.compile("[\ud800-\udfff]")
NUL_REPLACED = "NUL characters were replaced with a visible mark (␀)."
SURROGATE_REPLACED = "Lone surrogates or bytes that are not UTF-8 were replaced with �."


def repaired(transcript: Transcript, notes: tuple[str, ...] = ()) -> Transcript:
    calls = (call for turn in transcript.turns for m in turn.messages for call in m.tool_calls)
    free_form = [transcript.metadata, transcript.answer_key, *transcript.tools]
    check_nesting([*free_form, *(call.arguments for call in calls)])
    made = dict.fromkeys((*transcript.repairs, *notes))
    if _needs_mending(transcript):
        transcript = msgspec.convert(mend(msgspec.to_builtins(transcript), made), Transcript)
    return msgspec.structs.replace(transcript, repairs=tuple(made))


def check_nesting(level: list[Any]) -> None:
    for _ in range(limits.NESTING):
        level = [
            inner
            for value in level
            if isinstance(value, (dict, list))
            for inner in (value.values() if isinstance(value, dict) else value)
        ]
        if not level:
            return
    raise Refused(TOO_DEEP)


def _needs_mending(transcript: Transcript) -> bool:
    try:
        return b"\\u0000" in msgspec.json.encode(transcript)
    except UnicodeEncodeError:
        return True


def mend(value: Any, made: dict[str, None]) -> Any:
    """A copy of a JSON value with storable text. What was changed is added to `made`."""
    if isinstance(value, dict):
        return {mend(key, made): mend(item, made) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mend(item, made) for item in value]
    if isinstance(value, str):
        if "\0" in value:
            made[NUL_REPLACED] = None
        if SURROGATE.search(value):
            made[SURROGATE_REPLACED] = None
        return storable(value)
    return value
