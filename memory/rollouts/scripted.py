"""A rule-following agent for the generated tasks, which knows only what is in its context.

It reads facts wherever they stand: in a result, a cue, a summary, a recall or a reminder. So it
tests whether a policy gets a fact back into view, and says nothing about any model.
"""

import random
import re
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

from memory.llm.client import Reply
from memory.paging.cues import HEADING
from memory.paging.tool import MAX_PAGES, TOOL_NAME
from memory.text.tokens import estimate_tokens, message_tokens
from memory.transcript import Message, ToolCall

NAME = r"([A-Z][a-z]+ [A-Z][a-z]+)"
PLAN = (
    "Plan:\n1. Search for each stop and visit its record.\n2. Follow the route to its end.\n"
    "3. Look up the seals that the last record asks for.\n4. Answer with those seals."
)
Call = tuple[str, dict[str, Any]]


class ScriptedAgent:
    name = "scripted"

    def act(self, context: Sequence[Message], tools: Sequence[dict[str, Any]], seed: int) -> Reply:
        offered = {tool["function"]["name"] for tool in tools}
        view = ReadContext(context, can_recall=TOOL_NAME in offered)
        if not tools:
            text, call = PLAN, None
        elif view.lock:
            text, call = open_vault(view, random.Random(seed))
        else:
            text, call = follow_route(view)
        return Reply(
            text,
            tool_calls=(ToolCall(f"call_{seed:x}", *call),) if call else (),
            prompt_tokens=sum(map(message_tokens, context)),
            completion_tokens=estimate_tokens(text + str(call or "")),
        )


class ReadContext:
    """What can be read off a context."""

    def __init__(self, context: Sequence[Message], can_recall: bool) -> None:
        self.hits = "\n".join(m.content for m in context if m.tool_name == "search")
        self.text = "\n".join(m.content for m in context if m.tool_name != "search")
        self.calls = [(call.name, call.arguments) for m in context for call in m.tool_calls]
        self.lock = next(iter(re.findall(r"The vault opens with [\w ,]{1,5000}\.", self.text)), "")
        self.onward = dict(re.findall(rf"From {NAME} the route goes on to {NAME}", self.text))
        self.seals = dict(re.findall(rf"seal of {NAME} is (S\d{{5}})", self.text))
        self.stops = dict.fromkeys(re.findall(rf"route starts at {NAME}", self.text), 1)
        self.stops |= {
            name: int(number) for number, name in re.findall(rf"Stop (\d+) is {NAME}", self.text)
        }
        blocks = (m.content for m in context if can_recall and m.content.startswith(HEADING))
        self.cues = _cues(next(blocks, ""))

    def is_on_route(self, stop: str) -> bool:
        """Whether links in view join the stop to one that the agent knows it has reached."""
        backward = {following: earlier for earlier, following in self.onward.items()}
        for links in (self.onward, backward):
            here = stop
            for _ in range(len(links)):
                if here in self.stops or here not in links:
                    break
                here = links[here]
            if here in self.stops:
                return True
        return False

    def recalls(self, intent: str, name: str) -> Iterator[Call]:
        """Pages whose cue has the name come first, and then the others from the earliest."""
        promising = [page for page, cue in self.cues.items() if name in cue]
        for pages in (promising, sorted(self.cues.keys() - set(promising))):
            for start in range(0, len(pages), MAX_PAGES):
                yield TOOL_NAME, {"pages": pages[start : start + MAX_PAGES], "goal": intent}

    def untried(self, *calls: Call) -> Call | None:
        return next((call for call in calls if call not in self.calls), None)


def _cues(block: str) -> dict[int, str]:
    """By page. The oldest pages may be listed as a range, without cues."""
    parts = re.split(r"^Pages? (?:1-)?(\d+):", block, flags=re.MULTILINE)
    cues = {int(number): cue for number, cue in zip(parts[1::2], parts[2::2], strict=True)}
    return {page: cues.get(page, "") for page in range(1, max(cues, default=0) + 1)}


def follow_route(view: ReadContext) -> tuple[str, Call | None]:
    if not view.stops:
        return "I can only follow the routes of the generated tasks.", None
    stop, number = max(view.stops.items(), key=lambda entry: entry[1])
    if not view.calls and view.cues:
        return "", (TOOL_NAME, {"pages": [max(view.cues)], "goal": "Which stop is the latest?"})
    if view.calls[-1:] == [("search", {"query": stop})]:
        return f"Stop {number} is {stop}.", ("visit", {"document": stop})
    if stop in view.onward:
        stop, number = view.onward[stop], number + 1
    return f"Stop {number} is {stop}.", ("search", {"query": stop})


def open_vault(view: ReadContext, chance: random.Random) -> tuple[str, Call | None]:
    """Each message repeats the question and what is settled, as a careful agent's would."""
    notes, seals, beliefs = [view.lock], [], []
    for kept_by, name in re.findall(rf"(kept by )?{NAME}", view.lock):
        stop, belief = name, 1.0
        if kept_by:
            stop, belief, call = _stop_kept_by(name, view, chance)
            if call:
                return "\n".join(notes), call
            notes.append(f"For {name} I take {stop}, {belief:.0%} sure.")
        if stop not in view.seals:
            recall = next(view.recalls(f"What is the seal of {stop}?", stop), None)
            visit: Call = ("visit", {"document": stop})
            return "\n".join(notes), view.untried(recall or visit) or visit
        notes.append(f"The seal of {stop} is {view.seals[stop]}.")
        seals.append(view.seals[stop])
        beliefs.append(belief)
    return f"Answer: {' '.join(seals)}\nConfidence: {prod(beliefs):.0%}", None


def _stop_kept_by(
    keeper: str, view: ReadContext, chance: random.Random
) -> tuple[str, float, Call | None]:
    """The stop and how sure the agent is of it, or else the call that may show it."""
    if taken := re.findall(rf"For {re.escape(keeper)} I take {NAME}, (\d+)% sure", view.text):
        return taken[-1][0], int(taken[-1][1]) / 100, None
    remembered = re.findall(rf"keeper of {NAME} is {re.escape(keeper)}", view.text)
    found = re.findall(rf"^- {NAME}: .*\bis {re.escape(keeper)}", view.hits, re.MULTILINE)
    if sure := [stop for stop in remembered + found if view.is_on_route(stop)]:
        return sure[0], 1.0, None
    search: Call = ("search", {"query": keeper})
    recalls = view.recalls(f"Which stop has the keeper {keeper}?", keeper)
    if not remembered and search not in view.calls:
        return "", 0.0, view.untried(*recalls) or search
    if not (candidates := sorted(set(remembered or found))):
        return "", 0.0, search
    return chance.choice(candidates), 1 / len(candidates), None
