"""Taking notes from a turn: fields from JSON, lines from output, sentences from prose."""

import re
from collections.abc import Iterator
from itertools import count

from memory.engines.extractive.fields import FieldReader
from memory.engines.extractive.lines import bounded, read_lines
from memory.engines.extractive.notes import READABLE, Kind, Note, NoteSource
from memory.text import statements
from memory.text.prose import excerpt, names
from memory.text.relevance import words
from memory.text.statements import call_label, sentences
from memory.text.steps import Step, steps_of
from memory.text.values import identifiers, leaves, naming_key, parse_json
from memory.transcript import Message, ToolCall, Turn

MIN_WORDS = 4
STATEMENT_WEIGHTS = {"diagnosis": 8.0, "ruled_out": 6.0, "doubt": 5.0, "lead": 1.5}

COURTESY = re.compile(
    r"(?i)\b(?:thanks?|appreciate|you're welcome|great day|that's all|goodbye|feel free|sorry)\b"
)
_SMALL_TALK = re.compile(
    r"(?i)\b(?:go ahead|proceed|i understand|let me know|help (?:me )?with (?:that|this)|handy"
    r"|sounds good|i'll (?:try|wait)"
    r"|(?:don't|do not|can't) (?:remember|recall|have the)|look it up)"
)
WISH = re.compile(r"(?i)\b(?:want|need|prefer|like to|must|never|only|do not|don't)\b|要|必须")
NO_FINDING = re.compile(
    r"\b(?:[Ll]et me|[Ll]et's|I'll|I will|I need to|[Pp]lease)\b|[?:]$|\": |://|\\u[\da-f]{4}"
    r"|\bI(?:'m|'ve been) (?:now |currently )?\w{2,20}ing\b|\b[Ww]e need to|^(?:To|Consider) "
)
_FORM_FIELD = re.compile(r'"[\w:@.-]{1,60}": ?"?')
"""Agents in a team fill in JSON forms, and pass on the metadata of web pages."""


def read_turn(turn: Turn) -> list[Note]:
    """Everything in a turn, for a question, a summary or a refill."""
    notes: list[Note] = []
    order = count()
    steps = {(step.call.id, step.result): step for step in steps_of(turn)}
    for message in turn.messages:
        if message.role == "assistant":
            source = NoteSource(turn.number, next(order), message.speaker or "agent", by_agent=True)
            notes += _said(source, f"{message.reasoning}\n{message.content}")
            for call in message.tool_calls:
                source = NoteSource(turn.number, next(order), f"called {call.name}", by_agent=True)
                notes += _arguments(source, call)
        elif message.role != "tool" and not message.from_harness:
            source = NoteSource(turn.number, next(order), message.speaker or message.role)
            notes += _asked(source, message.content)
        else:
            step = steps.get((message.call_id, message.content))
            notes += _result(turn.number, next(order), message, step)
    for position, note in enumerate(notes):
        note.order = position
    return notes


def _said(source: NoteSource, text: str) -> Iterator[Note]:
    for place, sentence in enumerate(bounded(sentences(text))):
        sentence = sentence.removesuffix('",') or sentence
        if sentence.startswith('"') and (form := _FORM_FIELD.match(sentence)):
            sentence = sentence[form.end() :].rstrip('",')
            if sentence.count(" ") < MIN_WORDS:
                continue
        if kind := statements.statement_kind(sentence):
            values = frozenset((sentence,))
            weight = STATEMENT_WEIGHTS[kind]
            yield Note(source, 0, kind, "sentence", sentence, values, weight, place=place)
        else:
            found = identifiers(sentence) + (names(sentence) if source.label != "agent" else [])
            weight = _weight_of_remark(sentence) if found else 0.0
            yield Note(
                source, 0, "said", "sentence", sentence, frozenset(found), weight, place=place
            )


def _weight_of_remark(sentence: str) -> float:
    if " " not in sentence or sentence.isupper():
        return 0.0
    if NO_FINDING.search(sentence):
        return 0.15
    is_scrap = sentence.count(" ") < MIN_WORDS or sentence[-1] not in ".!。]"
    return READABLE * (0.8 if is_scrap and sentence.isascii() else 1)


def _asked(source: NoteSource, text: str) -> Iterator[Note]:
    for place, sentence in enumerate(bounded(sentences(text))):
        if found := identifiers(sentence) + names(sentence):
            weight = 4.0
        elif (len(sentence) < 20 and sentence.isascii()) or COURTESY.search(sentence):
            weight = 0.0
        elif _SMALL_TALK.search(sentence):
            weight = 0.5
        else:
            weight = 6.0 if WISH.search(sentence) else 2.0
        values = frozenset(found or (sentence,))
        yield Note(source, 0, "request", "sentence", sentence, values, weight, place=place)


def _arguments(source: NoteSource, call: ToolCall) -> Iterator[Note]:
    if isinstance(call.arguments, str):
        return read_lines(source, call.arguments, 1.0)
    return iter(FieldReader(source).read(call.arguments, 0.6))


def _result(turn: int, order: int, message: Message, step: Step | None) -> list[Note]:
    call = step.call if step else None
    label = call_label(call, 70) if call else message.tool_name or message.speaker or "result"
    source = NoteSource(turn, order, label, tool=call.name if call else "")
    if message.is_error:
        line = (step.complaint if step else excerpt(message.content)) or "no output"
        weight = 0.5 if line == "no output" else 5.0
        failed = NoteSource(turn, order, f"{label} failed", tool=source.tool)
        blocker = Note(
            failed, 0, "blocker", "line", line, frozenset((line,)), weight, line.rstrip("…")
        )
        rest = (note for note in read_lines(failed, message.content, 0.8) if note.text != line)
        return [blocker, *rest]
    data = parse_json(message.content)
    if data is None:
        notes = list(read_lines(source, message.content, 1.0))
        if step and not step.command:
            _favour(notes, step.call)
        return notes
    if not data:
        kind: Kind = "ruled_out"
        return [Note(source, 0, kind, "line", "nothing found", frozenset((label,)), 2.0, "[]")]
    if isinstance(data, dict) and any(isinstance(v, str) and v in label for v in data.values()):
        asked_for = dict(leaves(call.arguments)) if call else {}
        source.label = "" if naming_key(data) in asked_for else label
    return FieldReader(source).read(data, 1.0)


def _favour(notes: list[Note], call: ToolCall) -> None:
    """Of a search's results or a web page, the lines that speak to the query matter most."""
    query = " ".join(text for _, text in leaves(call.arguments) if " " in text and "\n" not in text)
    wanted = list(dict.fromkeys(words(query[:400])))[:16]
    for note in notes if wanted else ():
        lowered = note.text.lower()
        note.weight *= 0.5 + sum(word in lowered for word in wanted) ** 1.5 / 2
