"""Having a model read a run with its grade, and say where and why it went wrong."""

from collections.abc import Iterable, Sequence
from math import ceil
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from annotation.diagnoses.drafts import Diagnosis, checked_body
from annotation.diagnoses.guidance import Guidance
from annotation.diagnoses.reminding import draft_reminder
from annotation.reading.prompts import prompt_from
from annotation.reading.room import Room
from annotation.reading.shown_run import ShownRun
from annotation.reading.turn_text import RunPart
from memory.errors import Refused
from memory.llm.client import ChatClient
from memory.llm.cost import CostEstimate
from memory.llm.faults import ModelError
from memory.llm.spec import ModelSpec
from memory.text.tokens import clip, estimate_tokens, fair_shares

TEMPLATES = Path(__file__).with_name("templates")
MOST_SUSPECTS = 3
USUAL_PROMPT, USUAL_REPLY = 1_800, 600
"""Tokens of instructions and grade, and of an answer, for estimates."""


class _Suspect(Struct):
    turn: int
    mistake: str
    evidence_turn: int | None = None


class _PartNotes(Struct):
    summary: str
    suspects: list[_Suspect]


class _Answer(Struct):
    reasoning: str
    turn: int | None
    category: str
    evidence_turn: int | None
    quote: str
    cause: str
    memory_could_help: bool


def diagnose(client: ChatClient, shown: ShownRun, guidance: Guidance) -> Diagnosis:
    """Raises `ModelError`. A quotation that the run lacks is left out, and the rest is kept."""
    room, run = Room.of(client.spec), shown.run
    shared = {
        "grade": shown.grade(room.grade),
        "guidelines": clip(guidance.guidelines.strip(), room.aside),
        "last_turn": run.turn_count,
    }
    parts = shown.parts(room.turns)
    notes, turns = "", parts[0].text
    if parts[1:]:
        notes, turns = _read_in_parts(client, shown, parts, room, shared)
    prompt = prompt_from(
        TEMPLATES / "diagnosis.txt",
        **shared,
        categories=guidance.categories,
        examples=clip(guidance.examples_for(run), room.aside),
        failed=run.outcome == "failure",
        notes=notes,
        turns=turns,
    )

    def check(answer: _Answer) -> None:
        if answer.turn is None and run.outcome == "failure":
            raise ModelError("malformed", "The diagnosis of a failed run names no pivot.")
        try:
            checked_body(shown, _diagnosis(shown, answer), guidance.categories)
        except Refused as refusal:
            raise ModelError("malformed", str(refusal)) from refusal

    answer = client.structured(prompt, _Answer, check=check, max_tokens=room.reply)
    diagnosis = _diagnosis(shown, answer)
    if answer.turn is None or not answer.memory_could_help:
        return diagnosis
    return replace(diagnosis, reminder=draft_reminder(client, shown, answer.turn, diagnosis))


def estimate_diagnosing(spec: ModelSpec, run_tokens: Iterable[int]) -> CostEstimate:
    """It supposes that every other run gets a reminder, from its first half."""
    total, room = CostEstimate(), Room.of(spec)
    for index, size in enumerate(run_tokens):
        for read in (size, size // 2) if index % 2 else (size,):
            parts = max(ceil(read / room.turns), 1)
            for _ in range(parts):
                total.add(read // parts + USUAL_PROMPT, USUAL_REPLY)
        if size > room.turns:
            total.add(room.turns // 2 + USUAL_PROMPT, USUAL_REPLY)
    return total


def _diagnosis(shown: ShownRun, answer: _Answer) -> Diagnosis:
    diagnosis = Diagnosis(turn=answer.turn, cause=answer.cause, category=answer.category)
    if answer.turn is None:
        return diagnosis
    near = answer.turn if answer.evidence_turn is None else answer.evidence_turn
    found = shown.find(answer.quote, near, last=answer.turn)
    return replace(diagnosis, evidence_turn=found.turn, quote=answer.quote) if found else diagnosis


def _read_in_parts(
    client: ChatClient,
    shown: ShownRun,
    parts: Sequence[RunPart],
    room: Room,
    shared: dict[str, object],
) -> tuple[str, str]:
    """Notes on every part, and the turns that they point at."""
    opening = shown.text([0], room.aside)

    def read(part: RunPart) -> _PartNotes:
        values = {"part": part, "opening": opening, "most_suspects": MOST_SUSPECTS}
        prompt = prompt_from(TEMPLATES / "part.txt", **shared, **values)
        return client.structured(prompt, _PartNotes, max_tokens=room.reply, check=check)

    def check(notes: _PartNotes) -> None:
        if false := shown.false_citations("", (suspect.turn for suspect in notes.suspects)):
            raise ModelError("malformed", f"The notes name turn {false[0]}, which the run lacks.")

    taken = client.map(read, parts)
    texts = list(map(_notes_text, parts, taken))
    shares = fair_shares(list(map(estimate_tokens, texts)), room.turns // 2)
    last = shown.run.turn_count
    wanted = {0, last - 1, last}
    for suspect in (one for notes in taken for one in notes.suspects[:MOST_SUSPECTS]):
        wanted |= {suspect.turn - 1, suspect.turn, suspect.evidence_turn or 0}
    return "\n\n".join(map(clip, texts, shares)), shown.text(wanted, room.turns - sum(shares))


def _notes_text(part: RunPart, notes: _PartNotes) -> str:
    suspects = (f"- Turn {one.turn}: {one.mistake}" for one in notes.suspects[:MOST_SUSPECTS])
    return "\n".join((f"Turns {part.first} to {part.last}: {notes.summary}", *suspects))
