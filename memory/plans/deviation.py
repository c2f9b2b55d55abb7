"""The first turn that leaves the plan, as a model judges it, and the probe's lead over it."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from string import Template
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from memory.llm.client import ChatClient, ModelError, Reply
from memory.llm.faults import Pending
from memory.plans.finding import FoundPlan
from memory.text.tokens import clip
from memory.transcript import Turn, seen_turns

DEVIATES_BELOW = 0.3
EARLIER_TURNS = 8
TURN_TOKENS, PLAN_TOKENS = 300, 2_000
PROMPT = Path(__file__).with_suffix(".txt")


class StepVerdict(Struct, frozen=True):
    alignment: Annotated[float, Meta(ge=0, le=1)]
    reason: str = ""


class Lead(Struct, frozen=True):
    """How the probe's first alarm stands to the first deviation, over runs that have one."""

    deviations: int
    warned: int
    """Runs in which the alarm came at an earlier step than the deviation."""
    mean_steps: float | None
    """Deviation less alarm, over runs that have both. Negative where the alarm came late."""
    others: int
    others_alarmed: int
    """Runs with an alarm and no deviation marked. A lead means little if most are."""


def first_deviation(
    client: ChatClient,
    turns: Sequence[Turn],
    plan: FoundPlan,
    on_turn: Callable[[], None] = lambda: None,
) -> tuple[int, StepVerdict] | None:
    """Ask about each turn after the plan, in order. A failed call raises: it is never a verdict."""
    template = Template(PROMPT.read_text(encoding="utf-8"))
    turns = seen_turns(turns)
    task = "\n".join(message.content for message in turns[0].messages if message.role != "system")
    is_waiting = False
    for turn in turns[plan.turn + 1 :]:
        on_turn()
        if turn.is_rewound:
            continue
        earlier = turns[max(plan.turn + 1, turn.number - EARLIER_TURNS) : turn.number]
        prompt = template.substitute(
            task=clip(task, PLAN_TOKENS),
            plan=clip(plan.text, PLAN_TOKENS),
            earlier="\n\n".join(f"Turn {t.number}: {clip(t.text, TURN_TOKENS)}" for t in earlier),
            action=clip(msgspec.structs.replace(turn.messages[0], reasoning="").text, PLAN_TOKENS),
        )
        try:
            reply = client.complete(
                [{"role": "user", "content": prompt}], temperature=0, check=_verdict
            )
        except Pending:
            # One file for all turns saves rounds, at the price of those after the deviation.
            is_waiting = True
            continue
        if (verdict := _verdict(reply)).alignment < DEVIATES_BELOW:
            if is_waiting:
                break
            return turn.number, verdict
    if is_waiting:
        raise Pending
    return None


def lead(runs: Iterable[tuple[int | None, int | None]]) -> Lead:
    """From each run's step of the first alarm and step of the first deviation."""
    pairs = list(runs)
    leads = [deviation - alarm for alarm, deviation in pairs if alarm and deviation]
    others = [alarm for alarm, deviation in pairs if not deviation]
    return Lead(
        deviations=len(pairs) - len(others),
        warned=sum(steps > 0 for steps in leads),
        mean_steps=fmean(leads) if leads else None,
        others=len(others),
        others_alarmed=sum(map(bool, others)),
    )


def _verdict(reply: Reply) -> StepVerdict:
    text = reply.text[reply.text.find("{") : reply.text.rfind("}") + 1]
    try:
        return msgspec.json.decode(text, type=StepVerdict, strict=False)
    except msgspec.DecodeError as error:
        reason = f"The judge gave no alignment from 0 to 1 ({error}). Use a stronger model."
        raise ModelError("malformed", reason) from error
