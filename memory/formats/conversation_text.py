"""Tells which strings of a record look like conversation, without knowing its format.

Two things make one look so. It is in an object that says who spoke or what kind of block it is,
under any name. Or it has a name such as `content`, in a list that other text was taken from.
"""

import re
from collections.abc import Callable, Container
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from memory.files import limits
from memory.files.json_values import Json, at, is_ambiguous_date, objects, unpacked
from memory.formats.messages.message import CALL_BLOCKS, PLAIN_FIELDS, RESULT_BLOCKS, ROLES

Path = tuple[str | int, ...]

SAID = frozenset(
    (
        *("content", "text", "value", "parts", "message", "messages", "prompt", "completion"),
        *("thought", "thoughts", "thinking", "reasoning", "reasoning_content", "cot"),
        *("input", "output", "response", "result", "observation", "arguments", "args"),
        *("aggregated_output", "extracted_content", "tool_calls", "function", "utterance"),
        *("kwargs", "additional_kwargs", "toolInvocation", "toolResult", "final_content"),
        *("functionResponse", "function_response", "observations", "toolCalls"),
    )
)
MARKS = frozenset(
    ("role", "from", "type", "kind", "part_kind", "source", "speaker", "sender", "author")
)
SPEAKERS_AND_BLOCKS = frozenset(
    (
        *(*ROLES, *CALL_BLOCKS, *RESULT_BLOCKS, "message", "text", "input_text", "output_text"),
        *("thinking", "reasoning", "summary_text", "user-prompt", "system-prompt", "retry-prompt"),
        *("constructor", "gemini", "agent_message", "command_execution", "mcp_tool_call"),
    )
)
BOOKKEEPING = frozenset(
    (
        # What describes the agent, the tools or the task.
        *("tools", "functions", "tool_definitions", "description", "config", "parameters"),
        *("name", "title", "label", "model", "agent", "tags", "cwd", "path", "filename", "url"),
        # What providers and frameworks note about a message.
        *("metadata", "meta", "response_metadata", "providerMetadata", "providerOptions", "extra"),
        *("annotations", "citations", "logprobs", "usage", "artifact", "signature", "status"),
        *(
            "finish_reason",
            "stop_reason",
            "exception",
            "traceback",
            "stacktrace",
            "headers",
            "repr",
        ),
        *("tool_call_chunks", "model_input_messages", "raw", "state_delta", "stateDelta"),
        # What graders and annotators say of it.
        *("scores", "score", "explanation", "feedback", "reason", "rationale", "comment", "note"),
    )
)
STEPS = ("trajectory", "traj", "steps", "turns", "history", "dialogue", "conversation")
TIMES = frozenset(("timestamp", "created_at", "createdAt", "started_at", "start_time", "time"))
_TELLING = SAID | TIMES | {"stringValue"}
"""Names under which even one word counts."""
MOST_PLACES = 1000
_WORDS = re.compile(r"[^\W\d_]{2}")
_PRINTED_OBJECT = re.compile(r"\[?[A-Z]\w{0,60}\(\w{1,60}=")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{3}")


class Near(IntEnum):
    """How a value stands to the nearest object around it that says who spoke."""

    NO_SPEAKER = 0
    ERROR_OF = 1
    DEEP_INSIDE = 2
    SAID_BY = 3


class TextLocation(NamedTuple):
    path: Path
    has_speaker: bool


class LeftOut(NamedTuple):
    """What is not to be looked into."""

    fields: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    """Objects, by their `type` or `kind`."""
    counted: Callable[[Json], Json] | None = None
    """Gives the part of any object that counts, where names alone do not tell."""


NOTHING = LeftOut()


class Search:
    """Walks records for conversation that is not among some known text."""

    def __init__(
        self,
        known: Container[str] = (),
        is_placed: Callable[[str, bool], bool] = lambda said, has_speaker: False,
        left_out: LeftOut = NOTHING,
    ) -> None:
        """`known` has whole strings, and `is_placed` is asked of the others."""
        self.known, self.is_placed = known, is_placed
        self.left_out = left_out
        self.fields_left_out = BOOKKEEPING.union(left_out.fields)
        self.places: list[TextLocation] = []
        self.ambiguous_dates: list[str] = []
        self.in_lists: list[tuple[Path, str]] = []
        """Strings that count only if other text was taken from a list around them."""
        self._deep: list[tuple[Path, str]] = []
        """Strings that count only if their speaker otherwise said nothing."""
        self._path: list[str | int] = []
        self._placed = 0

    def record(self, record: Json) -> None:
        """A whole run, whose own fields describe it and are not spoken."""
        self._fields(record, "", Near.NO_SPEAKER)

    def rows(self, rows: dict[int, Any]) -> None:
        for position, row in rows.items():
            self._path = [position]
            self._visit(row, "", Near.NO_SPEAKER)
            self._settle(self.in_lists, 0, has_speaker=False)
        self._path = []

    def _visit(self, value: Any, name: str, near: Near) -> None:
        if isinstance(value, str):
            self._string(value, name, near)
        elif len(self._path) > limits.NESTING or len(self.places) >= MOST_PLACES:
            return
        elif isinstance(value, dict):
            self._object(value, name, near)
        elif isinstance(value, list):
            self._list(value, name, near)

    def _list(self, items: list[Any], name: str, near: Near) -> None:
        placed, waiting = self._placed, len(self.in_lists)
        for position, item in enumerate(items):
            if self._is_plainly_read(item):
                self._placed += 1
            elif name == "attributes" and self._is_settled_pair(item):
                continue
            elif isinstance(item, (str, dict, list)):
                self._path.append(position)
                self._visit(item, name, near)
                if self.known and not near and isinstance(item, dict) and MARKS.isdisjoint(item):
                    self._note_step(item)
                self._path.pop()
        if self._placed > placed or name in STEPS:
            self._settle(self.in_lists, waiting, has_speaker=False)

    def _is_plainly_read(self, item: Any) -> bool:
        """A short way past OpenAI's bare messages, which make up most logs."""
        if type(item) is not dict or not item.keys() <= PLAIN_FIELDS or "function_call" in item:
            return False
        try:
            for call in item.get("tool_calls") or ():
                if call["id"] not in self.known or "arguments" not in call["function"]:
                    return False
            return (item["content"] or "") in self.known
        except (KeyError, TypeError):
            return False

    def _is_settled_pair(self, item: Any) -> bool:
        """A short way past a span's attributes that were read, or that hold no text."""
        try:
            [(kind, said)] = item["value"].items()
            key = item["key"]
            if kind != "stringValue":
                return not isinstance(said, (dict, list, str)) or kind == "intValue"
            if said in self.known:
                self._placed += bool(said) and (key in SAID or " " in said)
                return True
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        return False

    def _note_step(self, step: Json) -> None:
        """An entry that does not say what it is may keep its text under any name."""
        for key, said in (self.left_out.counted(step) if self.left_out.counted else step).items():
            is_other = key not in SAID and key not in self.fields_left_out and key not in TIMES
            if is_other and isinstance(said, str) and said not in self.known and _is_prose(said):
                self.in_lists.append(((*self._path, key), said))

    def _object(self, value: Json, name: str, near: Near) -> None:
        if self.left_out.counted:
            value = self.left_out.counted(value)
        speaks = "tool_id" in value or ("toolCalls" in value and "content" in value)
        speaks = speaks or isinstance(value.get("tool_calls"), list)
        for mark in MARKS.intersection(value):
            if isinstance(kind := value[mark], str):
                if mark != "role" and kind in self.left_out.kinds:
                    return
                speaks = speaks or mark == "role" or _is_speech(kind)
        if "key" in value and isinstance(value["key"], str) and len(value) == 2:
            # OpenTelemetry's attributes are pairs, with the value inside an object.
            inner = next(inner for key, inner in value.items() if key != "key")
            inner = next(iter(inner.values()), None) if isinstance(inner, dict) else inner
            self._fields({value["key"]: inner}, name, near)
            return
        if not speaks:
            self._fields(value, name, near)
            return
        placed, waiting = self._placed, len(self._deep)
        self._fields(value, name, Near.SAID_BY)
        if self._placed == placed:
            self._settle(self._deep, waiting, has_speaker=True)
        del self._deep[waiting:]

    def _fields(self, value: Json, name: str, near: Near) -> None:
        for key, inner in value.items():
            if not inner or key in MARKS:
                continue
            is_text = isinstance(inner, str)
            if is_text and inner in self.known:
                self._placed += key in SAID or " " in inner
                continue
            if not (is_text or isinstance(inner, (dict, list))) or key in self.fields_left_out:
                continue
            if is_text and key not in _TELLING and "." not in key and _is_an_id(inner):
                continue
            own = name if key == "stringValue" else key
            if "." in key:
                # A path, as in spans' attributes.
                steps = key.split(".")
                if not self.fields_left_out.isdisjoint(steps):
                    continue
                own = next((step for step in steps if step in SAID), key)
            self._path.append(key)
            if own == "error":
                self._visit(inner, own, min(near, Near.ERROR_OF))
            else:
                self._visit(
                    inner, own, near if is_text or own in SAID else min(near, Near.DEEP_INSIDE)
                )
            self._path.pop()

    def _string(self, said: str, name: str, near: Near) -> None:
        if said in self.known:
            self._placed += 1
        elif name in TIMES:
            self.ambiguous_dates += [said] * is_ambiguous_date(said)
        elif (inner := unpacked(said)) is not said:
            self._visit(inner, name, near)
        elif name != "tool_calls" and _PRINTED_OBJECT.match(said):
            return  # Tracers print the arguments of the functions that they wrap.
        elif near == Near.SAID_BY and name in SAID:
            self._judge(tuple(self._path), said, has_speaker=True)
        elif not _is_prose(said):
            return
        elif near == Near.SAID_BY or (near == Near.DEEP_INSIDE and name in SAID):
            self._judge(tuple(self._path), said, has_speaker=True)
        elif near:
            self._deep.append((tuple(self._path), said))
        elif name in SAID:
            self.in_lists.append((tuple(self._path), said))

    def _settle(self, waiting: list[tuple[Path, str]], start: int, *, has_speaker: bool) -> None:
        for path, said in waiting[start:]:
            self._judge(path, said, has_speaker)
        del waiting[start:]

    def _judge(self, path: Path, said: str, has_speaker: bool) -> None:
        if self.is_placed(said, has_speaker):
            self._placed += 1
        else:
            self.places.append(TextLocation(path, has_speaker))


def _is_an_id(said: str) -> bool:
    return len(said) < 80 and said.isascii() and said[0] not in "{[" and not said.split()[1:]


@lru_cache(maxsize=256)
def _is_speech(kind: str) -> bool:
    is_class = kind.endswith(("Message", "ActionEvent", "ObservationEvent", "ExecutionEvent"))
    return is_class or kind.startswith("tool-") or kind.lower() in SPEAKERS_AND_BLOCKS


def _is_prose(said: str) -> bool:
    """Several words, or a short sentence. Ids, names and times are neither."""
    opening = said[:200].strip()
    gaps = len(opening.split()) - 1
    if gaps >= 2 or (gaps and opening.endswith((".", "?", "!"))):
        return bool(_WORDS.search(opening))
    return not opening.isascii() and bool(_UNSPACED.search(opening))


def conversation_in(value: Any) -> TextLocation | None:
    """Where a record that no reader knows seems to hold a conversation."""
    search = Search()
    search.rows({0: value})
    places = sorted(search.places, key=lambda place: not place.has_speaker)
    # Reports and programs' logs are full of messages that nobody spoke.
    for place in places:
        if place.has_speaker or place.path[-1] not in ("message", "result", "output", "value"):
            return TextLocation(place.path[1:], place.has_speaker)
    listed = (name for name in STEPS if objects(at(value, name))[1:])
    return next((TextLocation((name,), has_speaker=False) for name in listed), None)
