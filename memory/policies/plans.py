"""Keeping the last k turns, and three ways to keep the plan in sight all the same."""

from contextlib import suppress

from memory.errors import Refused
from memory.plans.finding import FoundPlan, plan_at, revise
from memory.plans.gate import operators_probe, read_signal
from memory.policies.base import Policy
from memory.state.context import View
from memory.state.history import History
from memory.state.requests import Engine
from memory.text.tokens import MESSAGE_OVERHEAD, first_lines

PAPER_KEEP_TURNS = 4
PLAN_HEADING = "## Your plan"


class Naive(Policy):
    """The plan is a turn like any other, and being early it is the first to go."""

    title = "Naive eviction"

    def view(self, room: int) -> View:
        return self.last_turns(self.budget(room))

    def last_turns(self, room: int, head: str = "", foot: str = "") -> View:
        keep = self.settings.keep_turns or PAPER_KEEP_TURNS
        return self.latest(room, max(self.history.next_turn - keep, 1), head, foot)


class PlanAware(Naive):
    def __init__(self, history: History, engine: Engine) -> None:
        super().__init__(history, engine)
        self._plan: FoundPlan | None = None
        self._turns_read = 0

    def plan(self) -> FoundPlan | None:
        """The plan at the turn that the settings name, or else the latest one in the run so far."""
        turns, chosen = self.history.turns, self.settings.plan_turn
        for number in range(self._turns_read, len(turns)):
            if chosen is None:
                self._plan = revise(
                    self._plan, turns[number - 1] if number else None, turns[number]
                )
            elif number == chosen:
                with suppress(Refused):  # An agent may answer the request for a plan with nothing.
                    self._plan = plan_at(turns, number)
        self._turns_read = len(turns)
        return self._plan

    def note(self, plan: FoundPlan, room: int) -> str:
        """The plan's words, in at most half of the room, so that the latest turn has the rest."""
        note = first_lines(
            f"{PLAN_HEADING}\n{plan.text}", room // 2 - MESSAGE_OVERHEAD, self.history.count
        )
        return note if note.startswith(f"{PLAN_HEADING}\n") else ""


class PlanProtected(PlanAware):
    """The plan's turn is never evicted. Where that turn is too large, its plan alone stays."""

    title = "Plan protected"

    def view(self, room: int) -> View:
        room, plan = self.budget(room), self.plan()
        view = self.last_turns(room)
        if not plan or not plan.turn:
            return view
        turn = self.history.turns[plan.turn]
        if any(shown is turn for shown in view.turns):
            return view
        size = self.history.tokens(plan.turn, plan.turn + 1)
        # A to-do list may have been built by calls in several turns.
        if size > room // 2 or plan.calls:
            return self.last_turns(room, head=self.note(plan, room))
        rest = self.last_turns(room - size)
        return View([turn, *rest.turns], rest.tokens + size)


class PlanRestated(PlanAware):
    """The plan is the last thing that the agent reads, at every turn."""

    title = "Plan restated"

    def view(self, room: int) -> View:
        room, plan = self.budget(room), self.plan()
        foot = self.note(plan, room) if plan and self.is_due(room) else ""
        return self.last_turns(room, foot=foot)

    def is_due(self, room: int) -> bool:
        return True


class ProbeGated(PlanRestated):
    """The plan is restated at the turns where the probe reads that it has faded."""

    title = "Probe-gated resurfacing"

    def __init__(self, history: History, engine: Engine) -> None:
        super().__init__(history, engine)
        self.probe = operators_probe()

    def is_due(self, room: int) -> bool:
        turns = (self.history.turns[0], *self.last_turns(room).turns)
        messages = [message for turn in turns for message in turn.messages]
        return read_signal(self.probe, messages) < self.probe.threshold


def resurfaces_plan(view: View) -> bool:
    return view.foot.startswith(PLAN_HEADING)


PLAN_POLICIES: dict[str, type[Policy]] = {
    "naive": Naive,
    "plan-protected": PlanProtected,
    "probe-gated": ProbeGated,
    "plan-restated": PlanRestated,
}
