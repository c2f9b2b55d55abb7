"""Finding the plan in a run: one that was asked for, one in a message, or one given to a tool."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from msgspec import Struct

from memory.errors import Refused
from memory.plans import wording
from memory.plans.cutting import TextRange, without_calls, without_spans
from memory.transcript import ToolCall, Turn

Source = Literal["requested", "tool", "message", "given", "reviewer"]

# Names are compared in lower case, without punctuation or a server's prefix.
PLANNING_TOOLS = {
    "todowrite", "writetodos", "updatetodos", "updatetodolist", "managetodolist", "todo", "todos",
    "taskcreate", "tasktracker", "addtasks", "exitplanmode", "updateplan", "createplan",
    "writeplan", "makeplan", "setplan", "submitplan", "plan", "planning", "planner",
}  # fmt: skip
STEP_LISTS = ("todos", "todoList", "task_list", "tasks", "steps", "plan", "items")
STEP_TEXTS = ("content", "step", "title", "subject", "task", "text", "name", "description")
# Around a plan, this much text is a greeting or a sign-off. More is content of its own.
FRAMING_CHARACTERS = 200
# A request in a longer message may be a standing instruction, so the reply must show its steps.
REQUEST_CHARACTERS = 600
# Later than this, a numbered list that nothing announces is more often an answer than a plan.
EARLY_TURNS = 3


class FoundPlan(Struct, frozen=True, omit_defaults=True):
    turn: int
    source: Source
    text: str
    spans: tuple[TextRange, ...] = ()
    """The plan's words, and those of the request for it."""
    calls: tuple[int, ...] = ()
    """The positions of the planning calls among the turn's calls."""

    @property
    def has_request(self) -> bool:
        return any(span.turn < self.turn for span in self.spans)


def find_plan(turns: Sequence[Turn]) -> FoundPlan | None:
    """The plan that was asked for, else the agent's first, else one given in the opening."""
    plans = [plan for pair in pairwise(turns) if (plan := plan_in(*pair))]
    if plans:
        return next((plan for plan in plans if plan.source == "requested"), plans[0])
    return given_plan(turns[0]) if turns else None


def revise(current: FoundPlan | None, previous: Turn | None, turn: Turn) -> FoundPlan | None:
    """The plan in force once `turn` has been seen. It looks at nothing later, so it is causal."""
    new = plan_in(previous, turn) if previous else given_plan(turn)
    if not new or not current:
        return new or current
    if new.source == "message" and current.source in ("requested", "tool"):
        return current
    if current.source == "tool" and any(_adds_a_step(turn.tool_calls[at]) for at in new.calls):
        return FoundPlan(new.turn, "tool", f"{current.text}\n{new.text}", new.spans, new.calls)
    return new


def plan_in(previous: Turn, turn: Turn) -> FoundPlan | None:
    """The plan that the agent states at `turn`, if it states one."""
    request = _request_in(previous)
    # A request in the opening is part of the task, which must stay when the plan goes.
    apart = request and (previous.number or previous.messages[-1].from_harness)
    asked = (request,) if request and apart else ()
    listed = {at: text for at, call in enumerate(turn.tool_calls) if (text := _listed_in(call))}
    if listed:
        return FoundPlan(turn.number, "tool", "\n".join(listed.values()), asked, tuple(listed))

    content = turn.messages[0].content
    passage = wording.find_passage(content, requested=bool(request))
    if not turn.tool_calls and not wording.ACTION.search(content):
        direct = asked and len(previous.messages[-1].content) <= REQUEST_CHARACTERS
        answers = direct or (request and (passage or wording.SEQUENCE.search(content)))
        alone = passage and len(content) - (passage[1] - passage[0]) < FRAMING_CHARACTERS
        bare = turn.number <= EARLY_TURNS and wording.is_numbered_list(content)
        if answers or alone or bare:
            passage = wording.thinking_end(content), len(content)
    if not passage or not (text := content[slice(*passage)].strip()):
        return None
    source: Source = "requested" if request else "message"
    return FoundPlan(turn.number, source, text, (*asked, TextRange(turn.number, 0, *passage)))


def given_plan(opening: Turn) -> FoundPlan | None:
    for index, message in enumerate(opening.messages):
        if message.role == "user" and (passage := wording.find_passage(message.content)):
            text = message.content[slice(*passage)].strip()
            return FoundPlan(
                opening.number, "given", text, (TextRange(opening.number, index, *passage),)
            )
    return None


def plan_at(turns: Sequence[Turn], number: int) -> FoundPlan:
    """The plan at a turn that a reviewer chose: what can be found there, or all the agent said."""
    turn = turns[number]
    if found := plan_in(turns[number - 1], turn) if number else given_plan(turn):
        return FoundPlan(number, "reviewer", found.text, found.spans, found.calls)
    index = 0 if number else len(turn.messages) - 1
    if turn.messages and (text := turn.messages[index].content).strip():
        return FoundPlan(
            number, "reviewer", text.strip(), (TextRange(number, index, 0, len(text)),)
        )
    if turn.tool_calls:
        text = "\n".join(call.arguments_text for call in turn.tool_calls)
        return FoundPlan(number, "reviewer", text, calls=tuple(range(len(turn.tool_calls))))
    raise Refused(f"Turn {number} is marked as the plan, but says nothing. Mark another turn.")


def without_plan(turns: Sequence[Turn], plan: FoundPlan) -> list[Turn]:
    """The same actions and observations, with the plan and the request for it gone."""
    return [
        without_calls(turn, plan.calls) if plan.calls and turn.number == plan.turn else turn
        for turn in without_spans(turns, plan.spans)
    ]


def _request_in(turn: Turn) -> TextRange | None:
    if not turn.messages or turn.messages[-1].role not in ("user", "system"):
        return None
    index, message = len(turn.messages) - 1, turn.messages[-1]
    if not (found := wording.find_request(message.content)):
        return None
    # After the turn's own observation, or after the task, a short message is only the request.
    follows_another = index > 0 and turn.messages[index - 1].role in ("user", "tool")
    if follows_another and len(message.content) <= REQUEST_CHARACTERS:
        found = 0, len(message.content)
    return TextRange(turn.number, index, *found)


def _tool_name(call: ToolCall) -> str:
    return re.sub(r"[^a-z]", "", re.split(r"__|\.", call.name.lower())[-1])


def _adds_a_step(call: ToolCall) -> bool:
    return _tool_name(call) in ("taskcreate", "addtasks")


def _listed_in(call: ToolCall) -> str:
    """The steps that a call gives to a planning tool. Empty for other calls, and for reads."""
    if _tool_name(call) not in PLANNING_TOOLS:
        return ""
    if isinstance(call.arguments, str):
        return call.arguments.strip()
    steps = next((call.arguments[key] for key in STEP_LISTS if call.arguments.get(key)), None)
    if isinstance(steps, str):
        return steps.strip()
    lines = map(_step_text, steps if isinstance(steps, list) else [call.arguments])
    return "\n".join(f"- {line}" for line in lines if line)


def _step_text(step: Any) -> str:
    if not isinstance(step, dict):
        return str(step)
    text = next((str(step[key]) for key in STEP_TEXTS if step.get(key)), "")
    return f"{text} ({step['status']})" if text and step.get("status") else text
