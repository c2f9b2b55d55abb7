"""Taking notes from a turn: fields from JSON, lines from output, sentences from prose."""

import re
from collections.abc import Iterator
from itertools import count
from textwrap import wrap
from typing import Any

from memory.engines.extractive import statements
from memory.engines.extractive.notes import Kind, Note, Source
from memory.engines.extractive.statements import MAX_SENTENCE, call_label, sentences
from memory.prose import excerpt
from memory.steps import Step, steps_of
from memory.transcript import Message, ToolCall, Turn
from memory.values import MAX_DEPTH, identifiers, is_identifier, leaves, parse_json

MAX_FIELD_LENGTH = 120
LISTED_PER_NOTE = 8
STATEMENT_WEIGHTS = {"diagnosis": 8.0, "ruled_out": 6.0, "doubt": 5.0, "lead": 1.5}

_ID_KEY = re.compile(r"(?:^|_)(?:id|number|code|key|name|title|path|url)$|[a-z]Id$")
_DEFINITION = re.compile(
    r"(?:\S*\d[:\s-]\s*)?(?:async |export |pub )?(?:def|class|func|fn|function) "
)
_NOISE = re.compile(
    r"</?\w+>(?:-?\d+</\w+>)?$|(?:Requirement already|Collecting|Downloading|Get:\d|Setting up|"
    r"Unpacking|Preparing to|Selecting prev|total \d)"
)
_COURTESY = re.compile(
    r"(?i)\b(?:thanks?|appreciate|you're welcome|great day|that's all|goodbye|feel free|sorry)\b"
)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")


def read_turn(turn: Turn) -> list[Note]:
    notes: list[Note] = []
    order = count()
    steps = {(step.call.id, step.result): step for step in steps_of(turn)}
    for message in turn.messages:
        if message.role == "assistant":
            source = Source(turn.number, next(order), message.speaker or "agent", by_agent=True)
            notes += _said(source, f"{message.reasoning}\n{message.content}")
            for call in message.tool_calls:
                source = Source(turn.number, next(order), f"called {call.name}", by_agent=True)
                notes += _arguments(source, call)
        elif message.role != "tool" and not message.from_harness:
            source = Source(turn.number, next(order), message.speaker or message.role)
            notes += _asked(source, message.content)
        else:
            step = steps.get((message.call_id, message.content))
            notes += _result(turn.number, next(order), message, step)
    for position, note in enumerate(notes):
        note.order = position
    return notes


def _said(source: Source, text: str) -> Iterator[Note]:
    for sentence in _bounded(sentences(text)):
        kind = statements.statement_kind(sentence)
        if kind:
            values = frozenset((sentence,))
            yield Note(source, 0, kind, "sentence", sentence, values, STATEMENT_WEIGHTS[kind])
        else:
            found = identifiers(sentence)
            weight = 0.4 if found else 0.0
            yield Note(source, 0, "said", "sentence", sentence, frozenset(found), weight)


def _asked(source: Source, text: str) -> Iterator[Note]:
    for sentence in _bounded(sentences(text)):
        found = identifiers(sentence) + _NAME.findall(sentence)
        empty = not found and (
            (len(sentence) < 20 and sentence.isascii()) or _COURTESY.search(sentence)
        )
        weight = 0.0 if empty else 3.0 if found else 1.5
        values = frozenset(found or (sentence,))
        yield Note(source, 0, "request", "sentence", sentence, values, weight)


def _arguments(source: Source, call: ToolCall) -> Iterator[Note]:
    if isinstance(call.arguments, str):
        return _lines(source, call.arguments, 1.0)
    return _fields(source, call.arguments, "", None, 1.2, 0)


def _result(turn: int, order: int, message: Message, step: Step | None) -> list[Note]:
    call = step.call if step else None
    label = call_label(call, 50) if call else message.tool_name or message.speaker or "result"
    source = Source(turn, order, label, tool=call.name if call else "")
    if message.is_error:
        line = step.complaint if step else excerpt(message.content)
        failed = Source(turn, order, f"{label} failed")
        blocker = Note(
            failed, 0, "blocker", "line", line, frozenset((line,)), 5.0, line.rstrip("…")
        )
        rest = (note for note in _lines(source, message.content, 0.8) if note.text != line)
        return [blocker, *rest]
    data = parse_json(message.content)
    if data is None:
        return list(_lines(source, message.content, 1.0))
    if not data:
        kind: Kind = "ruled_out"
        return [Note(source, 0, kind, "line", "nothing found", frozenset((label,)), 2.0, "[]")]
    if isinstance(data, dict) and any(isinstance(v, str) and v in label for v in data.values()):
        source.label = "" if naming_key(data) in label_keys(call) else label
    return list(_fields(source, data, "", None, 1.0, 0))


def label_keys(call: ToolCall | None) -> list[str]:
    return [key for key, _ in leaves(call.arguments)] if call else []


def _lines(source: Source, text: str, weight: float) -> Iterator[Note]:
    for raw in text.split("\n"):
        raw = raw.strip()
        if len(raw) < 2 or _NOISE.match(raw):
            continue
        for part in (
            _bounded(statements.split_sentences(raw)) if len(raw) > MAX_SENTENCE else (raw,)
        ):
            line = " ".join(part.split())
            found = identifiers(line)
            if found and found[0].isdigit() and line.startswith(found[0]):
                del found[0]  # A line number.
            if ", " in line or ". " in line or line[-1] == ".":
                found += _NAME.findall(line)
            if found:
                boost = 2.0 if _DEFINITION.match(line) else 1.0
                yield Note(source, 0, "fact", "line", line, frozenset(found), weight * boost, part)
            else:
                yield Note(source, 0, "fact", "line", line, frozenset((line,)), weight * 0.1, part)


def _bounded(texts: list[str]) -> Iterator[str]:
    """Long texts in pieces. A long run without a space, such as an encoded image, is left out."""
    for text in texts:
        if len(text) <= MAX_SENTENCE:
            yield text
        elif text[:MAX_SENTENCE].isascii():
            kept = " ".join(word for word in text.replace('","', '", "').split() if len(word) < 200)
            yield from wrap(kept, MAX_SENTENCE, break_on_hyphens=False)
        else:
            yield from (text[at : at + MAX_SENTENCE] for at in range(0, len(text), MAX_SENTENCE))


def _fields(
    source: Source, data: Any, path: str, anchor: Note | None, weight: float, depth: int
) -> Iterator[Note]:
    """A note for each field, tied to the field that names its record."""
    if depth > MAX_DEPTH:
        return
    if isinstance(data, list):
        scalars = [str(item) for item in data if not isinstance(item, dict | list)]
        if any(len(item) > MAX_FIELD_LENGTH for item in scalars):
            yield from _lines(source, "\n".join(scalars), weight)
        else:
            for at in range(0, len(scalars), LISTED_PER_NOTE):
                items = scalars[at : at + LISTED_PER_NOTE]
                text = f"{path or 'items'}: {', '.join(items)}"
                yield Note(
                    source, 0, "fact", "field", text, frozenset(items), weight, items[0], anchor
                )
        for position, item in enumerate(data):
            if isinstance(item, dict | list):
                fading = weight / (1 + position / 8)
                yield from _record(source, item, path, anchor, fading, depth + 1, listed=True)
    else:
        yield from _record(source, data, path, anchor, weight, depth, listed=not depth)


def _record(
    source: Source,
    data: Any,
    path: str,
    anchor: Note | None,
    weight: float,
    depth: int,
    listed: bool,
) -> Iterator[Note]:
    if isinstance(data, list):
        yield from _fields(source, data, path, anchor, weight, depth)
        return
    named = naming_key(data, listed)
    prefix = f"{path}." if path and not (named or listed) else ""
    if named:
        anchor = _field(source, named, data[named], anchor, weight)
        anchor.opens_record, anchor.under = True, path
    for key, value in data.items():
        if key == named and anchor:
            yield anchor
        elif isinstance(value, dict | list):
            if is_identifier(key) and not key.replace("_", "").isalpha() and key not in str(value):
                value = {"key": key, **value} if isinstance(value, dict) else value
            yield from _fields(source, value, key, anchor, weight, depth + 1)
        elif isinstance(value, str) and (len(value) > MAX_FIELD_LENGTH or "\n" in value):
            yield from _lines(source, value, weight)
        elif value is not None and value != "":
            yield _field(source, prefix + key, value, anchor, weight)


def naming_key(data: dict[str, Any], listed: bool = False) -> str:
    """The field that names a record: an id, or else the first field of one record among many."""
    short = [
        key
        for key, value in data.items()
        if isinstance(value, str | int) and 0 < len(str(value)) <= 60 and "\n" not in str(value)
    ]
    named = [key for key in short if _ID_KEY.search(key) and is_identifier(str(data[key]))]
    return named[0] if named else short[0] if listed and short else ""


def _field(source: Source, key: str, value: Any, anchor: Note | None, weight: float) -> Note:
    shown = str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())
    text = f"{key}: {shown}"
    if isinstance(value, str) and len(shown) > 2:
        values = frozenset(identifiers(shown) or (shown,)) if " " in shown else frozenset((shown,))
        if _ID_KEY.search(key):
            weight *= 1.5
    else:
        values, weight = frozenset((f"{text} {anchor and anchor.text}",)), weight * 0.2
    return Note(source, 0, "fact", "field", text, values, weight, shown, anchor)
