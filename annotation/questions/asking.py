"""Having a model read a run and answer a question."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, defstruct

from annotation.models import Question
from annotation.questions.answers import CheckedAnswer, checked_answer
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
MOST_TURNS_OF_A_PART = 6
USUAL_PROMPT, USUAL_REPLY = 900, 150
"""Tokens of instructions and grade, and of an answer, for estimates."""


class _PartAnswer(Struct):
    notes: str
    turns: list[int]


def ask(client: ChatClient, shown: ShownRun, question: Question) -> CheckedAnswer:
    """Raises `ModelError`."""
    room = Room.of(client.spec)
    shared = {
        "question": question,
        "grade": shown.grade(room.grade),
        "last_turn": shown.run.turn_count,
    }
    parts = shown.parts(room.turns)
    notes, turns = "", parts[0].text
    if parts[1:]:
        notes, turns = _read_in_parts(client, shown, parts, room, shared)

    def checked(reply: Any) -> CheckedAnswer:
        try:
            return checked_answer(shown, question, reply.answer, reply.explanation, reply.turns)
        except Refused as refusal:
            raise ModelError("malformed", str(refusal)) from refusal

    prompt = prompt_from(TEMPLATES / "answer.txt", **shared, notes=notes, turns=turns)
    shape = _reply_shape(tuple(question.values))
    return checked(client.structured(prompt, shape, check=checked, max_tokens=room.reply))


def estimate_asking(spec: ModelSpec, question: str, run_tokens: Iterable[int]) -> CostEstimate:
    total, room = CostEstimate(), Room.of(spec)
    besides = USUAL_PROMPT + estimate_tokens(question)
    for size in run_tokens:
        parts = max(ceil(size / room.turns), 1)
        for _ in range(parts):
            total.add(size // parts + besides, USUAL_REPLY)
        if parts > 1:
            total.add(room.turns // 4 + besides, USUAL_REPLY)
    return total


@lru_cache(64)
def _reply_shape(values: tuple[str, ...]) -> type[Struct]:
    """The schema lists the values. A server that ignores it may spell them in another case."""
    one_of: Any = Annotated[str, Meta(extra_json_schema={"enum": list(values)})]
    answer = one_of if values else float | None
    return defstruct("Answer", [("explanation", str), ("turns", list[int]), ("answer", answer)])


def _read_in_parts(
    client: ChatClient,
    shown: ShownRun,
    parts: Sequence[RunPart],
    room: Room,
    shared: dict[str, object],
) -> tuple[str, str]:
    """Notes on every part, and the turns that they point at."""
    values = shared | {"opening": shown.text([0], room.aside), "most_turns": MOST_TURNS_OF_A_PART}

    def read(part: RunPart) -> _PartAnswer:
        prompt = prompt_from(TEMPLATES / "part.txt", **values, part=part)
        return client.structured(prompt, _PartAnswer, max_tokens=room.reply, check=check)

    def check(taken: _PartAnswer) -> None:
        if false := shown.false_citations(taken.notes, taken.turns):
            raise ModelError("malformed", f"The notes name turn {false[0]}, which the run lacks.")

    taken = client.map(read, parts)
    texts = [
        f"Turns {part.first} to {part.last}: {its.notes}"
        for part, its in zip(parts, taken, strict=True)
    ]
    shares = fair_shares(list(map(estimate_tokens, texts)), room.turns * 2 // 3)
    wanted = {turn for its in taken for turn in its.turns[:MOST_TURNS_OF_A_PART]}
    turns = shown.text({0, shown.run.turn_count, *wanted}, room.turns - sum(shares))
    return "\n\n".join(map(clip, texts, shares)), turns
