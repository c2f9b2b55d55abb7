"""Replay pairing: one run read with and without its plan, and how far apart the states lie."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec import Struct

from memory.errors import Refused
from memory.plans import cutting
from memory.plans.finding import FoundPlan, without_plan
from memory.plans.local_model import LocalModel
from memory.plans.rendering import Style, in_best_style
from memory.transcript import Turn

if TYPE_CHECKING:
    from numpy import ndarray

# How far the control's length may be from the plan's: a share, or one message's framing.
CONTROL_SLACK, CONTROL_SLACK_TOKENS = 0.05, 4


class TooLong(Refused):
    """The run does not fit the model's window. It is never cut short to fit."""


class StepDistances(Struct, frozen=True, omit_defaults=True):
    """Cosine distances from the whole run, by layer, at the last token before one agent message."""

    step: int
    """Turns since the plan. Step 0 is read just before the plan is written."""
    signal: tuple[float, ...]
    strict: tuple[float, ...] = ()
    control: tuple[float, ...] = ()


class Pairing(Struct, frozen=True, omit_defaults=True):
    plan: FoundPlan
    readings: tuple[StepDistances, ...]
    plan_tokens: int
    control_tokens: int | None
    """None where the run has too little other text up to the plan to match its length."""
    has_reasoning: bool
    style: str


@dataclass(frozen=True)
class _Prompts:
    model: LocalModel
    style: Style

    def before(self, turns: Sequence[Turn], number: int) -> ndarray:
        messages = [message for turn in turns[:number] for message in turn.messages]
        return self.model.encode([m for m in messages if not m.unseen], self.style)

    def before_each(self, turns: Sequence[Turn], numbers: Sequence[int]) -> list[ndarray]:
        return [self.before(turns, number) for number in numbers]


def pair(
    model: LocalModel,
    turns: Sequence[Turn],
    plan: FoundPlan,
    *,
    steps: int | None = None,
    max_tokens: int | None = None,
    on_chunk: Callable[[], None] = lambda: None,
) -> tuple[Pairing, ndarray]:
    """Measure a run that goes on after its plan. Also gives its state at each reading."""
    last = len(turns) - 1 if steps is None else min(len(turns) - 1, plan.turn + steps)
    window = min(model.window, max_tokens or model.window)
    return in_best_style(
        model.styles,
        lambda style: _pair(_Prompts(model, style), turns[:last], plan, window, on_chunk),
    )


def cosine_distance(first: ndarray, second: ndarray) -> ndarray:
    import numpy as np

    first, second = first.astype(np.float64), second.astype(np.float64)
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.maximum(0, 1 - (first * second).sum(axis=-1) / lengths)


def _pair(
    prompts: _Prompts,
    turns: Sequence[Turn],
    plan: FoundPlan,
    window: int,
    on_chunk: Callable[[], None],
) -> tuple[Pairing, ndarray]:
    # At step 0 of a requested plan the two runs differ by the request alone, which is no signal.
    before = range(1, plan.turn if plan.has_request else plan.turn + 1)
    after = range(plan.turn + 1, len(turns) + 1)
    numbers = [*before, *after]
    _check_window(prompts, turns, plan, window)

    planless = without_plan(turns, plan)
    stripped = cutting.without_reasoning(planless)
    whole_length = len(prompts.before(turns, after[0]))
    plan_tokens = whole_length - len(prompts.before(planless, after[0]))
    control, control_tokens = _control(prompts, turns, plan, whole_length, plan_tokens)

    # The run without the plan gets a cache of its own, so that the zero baseline is a real check.
    arms = {"signal": prompts.before_each(planless, numbers)}
    if stripped != planless:
        arms["strict"] = prompts.before_each(stripped, after)
    if control:
        arms["control"] = prompts.before_each(control, after)
    states = prompts.model.last_states(prompts.before_each(turns, numbers), on_chunk)
    distances = {}
    for name, arm in arms.items():
        rows = cosine_distance(states[-len(arm) :], prompts.model.last_states(arm, on_chunk))
        distances[name] = dict(zip(numbers[-len(arm) :], rows.round(8).tolist(), strict=True))
    distances.setdefault("strict", {number: distances["signal"][number] for number in after})

    readings = tuple(
        StepDistances(
            number - plan.turn, **{n: tuple(d.get(number, ())) for n, d in distances.items()}
        )
        for number in numbers
    )
    style = prompts.style.__name__
    return Pairing(plan, readings, plan_tokens, control_tokens, "strict" in arms, style), states


def _check_window(prompts: _Prompts, turns: Sequence[Turn], plan: FoundPlan, window: int) -> None:
    needed = len(prompts.before(turns, len(turns)))
    if needed <= window:
        return
    after = range(plan.turn + 1, len(turns) + 1)
    fitting = bisect_left(after, True, key=lambda turn: len(prompts.before(turns, turn)) > window)
    limit, remedy = "the limit that was set", "a higher limit"
    if window == prompts.model.window:
        limit, remedy = "the model's window", "a model with a longer window"
    way_out = f"Measure only up to step {fitting}, or use" if fitting else "Use"
    raise TooLong(
        f"The run is too long: {needed:,} tokens by step {len(after)}, and {limit} is {window:,}. "
        f"{way_out} {remedy}."
    )


def _control(
    prompts: _Prompts, turns: Sequence[Turn], plan: FoundPlan, whole_length: int, plan_tokens: int
) -> tuple[list[Turn] | None, int | None]:
    """The run with its plan, less as many tokens of the text nearest to the plan."""
    beside = cutting.text_beside(turns, plan.turn, plan.spans)

    def cut(characters: int) -> list[Turn]:
        return cutting.without_spans(turns, cutting.first_characters(beside, characters))

    def removed(characters: int) -> int:
        return whole_length - len(prompts.before(cut(characters), plan.turn + 1))

    available = sum(span.end - span.start for span in beside)
    enough = bisect_left(range(available), plan_tokens, key=removed)
    best = min(enough, max(enough - 1, 0), key=lambda count: abs(removed(count) - plan_tokens))
    tokens = removed(best)
    if abs(tokens - plan_tokens) > max(CONTROL_SLACK * plan_tokens, CONTROL_SLACK_TOKENS):
        return None, None
    return cut(best), tokens
