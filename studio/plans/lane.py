"""What the run page's timeline shows of the plan."""

from typing import TypedDict

from django.contrib.auth.models import User

from annotation.kinds import Plan, PlanDeviation
from annotation.labels.plans import deciding_label
from annotation.models import Label
from memory.plans.finding import find_plan
from memory.store.models import Run
from memory.store.turns import stored_turns
from memory.transcript import Turn
from studio.plans.models import PairedRun

LANE_KINDS = (Plan.kind, PlanDeviation.kind)
"""The labels that change the lane."""
# The page must open as fast for a huge run. A measurement looks through all of it.
SEARCHED_TURNS, SEARCHED_TURN_TOKENS = 50, 20_000


class PlanLane(TypedDict):
    turn: int | None
    marked_by: str
    """Empty where it was found by its wording or its tool."""
    deviation: int | None
    deviation_by: str
    signal: dict[int, float]
    """By turn. Empty until the run has been measured with this plan."""
    model: str
    """The model whose hidden states gave the signal."""


def plan_lane(user: User, run: Run) -> PlanLane | None:
    marked = deciding_label(user, Plan, run)
    measured = PairedRun.objects.filter(run=run).order_by("-pk")
    if marked:
        measured = measured.filter(plan_turn=marked.turn or 0)
    else:
        measured = measured.filter(plan_was_marked=False)
    latest = measured.values_list("plan_turn", "signal", "measurement__model").first()
    plan_turn, signal, model = latest or (marked.turn if marked else _found_turn(run), {}, "")
    deviation = deciding_label(user, PlanDeviation, run)
    if plan_turn is None and deviation is None:
        return None
    return PlanLane(
        turn=plan_turn,
        marked_by=_credit(marked),
        deviation=deviation.turn if deviation else None,
        deviation_by=_credit(deviation),
        signal={plan_turn + step: value for step, value in signal.items()},
        model=model,
    )


def _credit(label: Label | None) -> str:
    if label is None:
        return ""
    return label.credit if label.origin == "person" else f"{label.credit} ({label.origin})"


def _found_turn(run: Run) -> int | None:
    early = stored_turns(run, last=SEARCHED_TURNS).filter(tokens__lt=SEARCHED_TURN_TOKENS)
    plan = find_plan([Turn(*row) for row in early.values_list("number", "messages")])
    return plan.turn if plan else None
