"""Taking notes from a turn: fields from JSON, lines from output, sentences from prose."""

import re
from collections.abc import Iterator
from itertools import count

from memory.engines.extractive.excerpts import is_code
from memory.engines.extractive.fields import FieldReader, naming_key
from memory.engines.extractive.lines import LANDMARK, bounded, read_lines
from memory.engines.extractive.notes import READABLE, Kind, Note, NoteSource
from memory.text import statements
from memory.text.output import legible
from memory.text.prose import excerpt, is_program, names, said, thought
from memory.text.relevance import vocabulary, words
from memory.text.statements import call_label, sentences
from memory.text.steps import Step, steps_of
from memory.text.values import identifiers, leaves, parse_json
from memory.transcript import Message, ToolCall, Turn

MIN_WORDS = 4
SHORTEST_REPORT = 40
OPENING_CHARS = 500
OPENING_SENTENCES = 3
SHORT_OUTPUT = 2_000
ENDING_LINES = 4
STATEMENT_WEIGHTS = {"diagnosis": 8.0, "ruled_out": 6.0, "doubt": 5.0, "lead": 1.5}

_COURTESY = re.compile(
    r"(?i)\b(?:thanks?|appreciate|you're welcome|great day|that's all|goodbye|feel free|sorry)\b"
)
_SMALL_TALK = re.compile(
    r"(?i)\b(?:go ahead|proceed|i understand|let me know|help (?:me )?with (?:that|this)|handy"
    r"|sounds good|i'll (?:try|wait)"
    r"|(?:don't|do not|can't) (?:remember|recall|have the)|look it up)"
)
_WISH = re.compile(r"(?i)\b(?:want|need|prefer|like to|must|never|only|do not|don't)\b|要|必须")
_NO_FINDING = re.compile(
    r"\b(?:[Ll]et me|[Ll]et's|I'll|I will|I need to|[Pp]lease)\b|[?:]$|\": |://|\\u[\da-f]{4}"
    r"|\bI(?:'m|'ve been) (?:now |currently )?\w{2,20}ing\b|\b[Ww]e need to|^(?:To|Consider) "
)
_MUSING = re.compile(
    r"(?:If|Unless|Maybe|Perhaps|Wait|But|And|Or|Then|Now|First|Next|Actually)\b|.*\.\.\.$"
)
_PLAN = re.compile(r"\b(?:should|needs? to|next step|is needed)\b")
_LINK = re.compile(r"\[([^\[\]\n]{3,120})\]\((https?://[^\s)]{1,120})\)")
_FORM_FIELD = re.compile(r'"[\w:@.-]{1,60}": ?"?')
"""Agents in a team fill in JSON forms, and pass on the metadata of web pages."""


def read_turn(turn: Turn) -> list[Note]:
    """Everything in a turn, for a question, a summary or a refill."""
    return _read(turn, whole=True)


def read_given(turn: Turn) -> list[Note]:
    """What people, teammates and tools gave the agent. Code is left out: it is most of a coding
    run, and single lines of it mean little."""
    return _read(turn, whole=False)


def conclusions(turn: Turn) -> Iterator[Note]:
    """What the agent made of its last result, with which it opens, and its last word on a cause."""
    if not turn.number or not turn.messages or _is_report(turn.messages[0]):
        return
    source = NoteSource(turn.number, 0, turn.messages[0].speaker or "agent", by_agent=True)
    spoken = f"{thought(turn)}\n{said(turn)}".strip()
    stated = dict(statements.stated(spoken))
    for kind, sentence in stated.items():
        is_guess = kind == "diagnosis" and _MUSING.match(sentence)
        if not is_guess and not sentence.endswith(":") and len(sentence) <= statements.MAX_SENTENCE:
            values = frozenset((sentence,))
            yield Note(source, 9, kind, "sentence", sentence, values, STATEMENT_WEIGHTS[kind])
    for place, sentence in enumerate(sentences(spoken[:OPENING_CHARS])[:OPENING_SENTENCES]):
        if _weight_of_remark(sentence) < READABLE or _MUSING.match(sentence):
            continue
        found = identifiers(sentence)
        is_whole = not sentence.count("`") % 2
        if (found or "`" in sentence) and is_whole and sentence not in stated.values():
            values = frozenset(found or (sentence,))
            yield Note(source, place, "said", "sentence", sentence, values, READABLE, place=place)


def _is_report(message: Message) -> bool:
    """In a team, a member's message may be all there is of a web page or a program's output.
    A form that an agent fills in is read whole as well."""
    return (bool(message.speaker) and not message.tool_calls) or message.content.startswith("{")


def _read(turn: Turn, whole: bool) -> list[Note]:
    notes: list[Note] = []
    order = count()
    steps = {(step.call.id, step.result): step for step in steps_of(turn)}
    for message in turn.messages:
        if message.role == "assistant":
            source = NoteSource(turn.number, next(order), message.speaker or "agent", by_agent=True)
            if whole:
                notes += _said(source, f"{message.reasoning}\n{message.content}")
            elif _is_report(message):
                notes += _reported(source, message.content)
            for call in message.tool_calls if whole else ():
                source = NoteSource(turn.number, next(order), f"called {call.name}", by_agent=True)
                notes += _arguments(source, call)
        elif message.role != "tool" and not message.from_harness:
            source = NoteSource(turn.number, next(order), message.speaker or message.role)
            notes += _asked(source, message.content)
        else:
            step = steps.get((message.call_id, message.content))
            if whole or not (step and is_code(step)):
                notes += _result(turn.number, next(order), message, step)
    for position, note in enumerate(notes):
        note.order = position
    return notes


def _reported(source: NoteSource, text: str) -> list[Note]:
    """A report opens with what was done. Of the rest, what speaks to that matters most."""
    if is_program(source.label) and len(text) <= SHORT_OUTPUT:
        return _printed(source, text)
    notes = [note for note in _said(source, text) if legible(note.text)]
    if len(text) < SHORTEST_REPORT and not any(map(str.isdigit, text)):
        return []  # It only passes the word on.
    if not notes:
        return notes
    is_form, is_order = '": ' in text[:200], "->" in source.label
    if is_form or is_order:
        for note in notes:  # What a teammate is to do next is no outcome.
            if note.kind == "said" and (is_order or _PLAN.search(note.text)):
                note.weight = min(note.weight, 0.15)
        return notes
    opening, *rest = notes
    if opening.kind == "said" and rest and not _NO_FINDING.search(opening.text):
        opening.weight, opening.values = 2.5, opening.values | {opening.text}
    topic = vocabulary(opening.text)
    for note in rest:
        if note.weight >= READABLE / 2:
            note.weight *= 0.8 + min(len(topic & vocabulary(note.text)), 4) / 3
    if link := _LINK.search(text, 0, OPENING_CHARS):  # Where the action led.
        place = next((note.place for note in rest if link[2] in note.text), 0)
        if place:
            led = Note(
                source, 0, "said", "sentence", link[0], frozenset((link[2],)), 2.5, place=place
            )
            notes = sorted((*notes, led), key=lambda note: note.place)
    return notes


def _printed(source: NoteSource, text: str) -> list[Note]:
    """A program's status is on its first line, and what it found on its last."""
    lines = list(read_lines(source, text, 1.0))
    for note in (*lines[:1], *lines[-ENDING_LINES:]):
        note.weight, note.values = max(note.weight, LANDMARK), note.values | {note.text}
    for note in lines:
        note.kind = "said"
    return lines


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
    if _NO_FINDING.search(sentence):
        return 0.15
    is_scrap = sentence.count(" ") < MIN_WORDS or sentence[-1] not in ".!。]"
    return READABLE * (0.8 if is_scrap and sentence.isascii() else 1)


def _asked(source: NoteSource, text: str) -> Iterator[Note]:
    for place, sentence in enumerate(bounded(sentences(text))):
        if found := identifiers(sentence) + names(sentence):
            weight = 4.0
        elif (len(sentence) < 20 and sentence.isascii()) or _COURTESY.search(sentence):
            weight = 0.0
        elif _SMALL_TALK.search(sentence):
            weight = 0.5
        else:
            weight = 6.0 if _WISH.search(sentence) else 2.0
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
