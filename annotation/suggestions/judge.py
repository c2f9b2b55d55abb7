"""Asks a language model which turn is the pivot. It sees the turns, and no label or answer key."""

from collections.abc import Sequence
from heapq import nlargest

from msgspec import Struct

from annotation.kinds import MAX_TEXT_LENGTH, Pivot
from annotation.suggestions.clues import gather, strengths
from annotation.suggestions.ranking import score
from annotation.suggestions.weights import DEFAULT
from memory.engines.model.prompts import render
from memory.llm.client import ChatClient, ModelError, ModelSpec, Reply
from memory.llm.cost import CostEstimate
from memory.llm.schemas import read_json
from memory.text.storable import storable
from memory.text.tokens import clip, estimate_tokens, fair_shares
from memory.transcript import Turn, seen_turns

TEMPLATE = "pivot/1"
RUN_TOKENS = 24_000
INSTRUCTION_TOKENS = 250
VERDICT_TOKENS = 300
LEAST_TURN_TOKENS = 60


class _Verdict(Struct):
    turn: int
    reason: str
    evidence: int | None = None


def judge(client: ChatClient, turns: Sequence[Turn]) -> tuple[int, Pivot]:
    """The turn that the model chose, and why. Raises `ModelError` or `CapReached`."""

    def read(reply: Reply) -> tuple[int, Pivot]:
        verdict = read_json(reply.text, _Verdict, "The model gave no turn with a reason")
        if not 0 < verdict.turn < len(turns):
            raise ModelError(
                "malformed", f"The model chose turn {verdict.turn}, which no agent has."
            )
        is_earlier = verdict.evidence is not None and 0 <= verdict.evidence < verdict.turn
        note = storable(verdict.reason[:MAX_TEXT_LENGTH])
        return verdict.turn, Pivot(
            note=note, evidence_turn=verdict.evidence if is_earlier else None
        )

    prompt = render(TEMPLATE, _fitted(turns, client.spec.room_for(RUN_TOKENS)))
    return read(client.complete(prompt, temperature=0, max_tokens=VERDICT_TOKENS, check=read))


def estimate_judging(spec: ModelSpec, run_tokens: Sequence[int]) -> CostEstimate:
    total, room = CostEstimate(), spec.room_for(RUN_TOKENS)
    for size in run_tokens:
        total.add(min(size, room) + INSTRUCTION_TOKENS, VERDICT_TOKENS)
    return total


def _fitted(turns: Sequence[Turn], room: int) -> list[tuple[int, str]]:
    """Long turns are shortened. When there are too many, those that rank lowest are left out."""
    turns = seen_turns(turns)
    most = max(room // LEAST_TURN_TOKENS, 2)
    if len(turns) > most:
        scores = score(strengths(gather(turns)), DEFAULT)
        kept = nlargest(most - 1, range(1, len(turns)), key=lambda number: scores[number - 1])
        turns = [turns[number] for number in (0, *sorted(kept))]
    texts = [
        "\n".join(f"{m.speaker or m.role}: {m.text}" for m in turn.messages if not m.unseen)
        for turn in turns
    ]
    shares = fair_shares(list(map(estimate_tokens, texts)), room)
    return [
        (turn.number, clip(text, share))
        for turn, text, share in zip(turns, texts, shares, strict=True)
    ]
