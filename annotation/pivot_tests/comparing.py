"""Scoring a sampled action by comparison. What that cannot settle stays unscored."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from annotation.kinds import Action
from annotation.models.pivot_test import ActionSample, GradedCall, RightAction, SampleVerdict
from memory.grades.differences import differences, in_words
from memory.grades.grade import Difference
from memory.text.effects import ToolEffects, command_of
from memory.text.steps import steps_of
from memory.transcript import Message, ToolCall, Turn


class WantedCall(NamedTuple):
    call: ToolCall
    strict: bool = False
    ignored: frozenset[str] = frozenset()
    """Arguments that the grader is seen not to compare."""

    def differences(self, made: ToolCall) -> list[Difference]:
        given, wanted = made.arguments, self.call.arguments
        if isinstance(given, str) and isinstance(wanted, dict) and len(wanted) == 1:
            given = dict.fromkeys(wanted, given)  # A call in text may leave its argument unnamed.
        found = differences(given, wanted, self.strict)
        return [one for one in found if not (one.path and one.path[0] in self.ignored)]

    def matches(self, made: ToolCall) -> bool:
        return made.name == self.call.name and not self.differences(made)


class ActionScorer:
    """A reviewer's correction decides where there is one, and otherwise the grade."""

    def __init__(
        self, right: RightAction, turns: Sequence[Turn], turn: int, effects: ToolEffects
    ) -> None:
        self._right, self._effects, self._taken = right, effects, turns[turn].messages[0]
        ahead = [one for one in right.calls if one.turn is None or one.turn >= turn]
        here = [one for one in ahead if one.turn == turn]
        self._corrected = [WantedCall(_call_of(one)) for one in right.corrections if one.tool]
        # A pivot can be a message that comes a turn or two before the call that it leads to.
        self._expected = [_wanted(one, turns) for one in here or ahead if one.expected]
        self._faulted = [made for one in ahead if (made := _made(one, turns))]
        later = (step for each in turns[turn:] for step in steps_of(each.seen))
        self._allowed = [
            *(_wanted(one, turns) for one in right.calls if one.expected),
            *(WantedCall(s.call) for s in later if not s.failed and s.call not in self._faulted),
        ]
        wanted = self._corrected if right.corrections else self._expected if here else []
        self.has_call_to_compare = any(not command_of(one.call) for one in wanted)
        """A shell command is none, since many others do the same."""

    def scored(self, sample: ActionSample) -> ActionSample:
        is_corrected = bool(self._right.corrections)
        verdict, why = self._by_correction(sample) if is_corrected else self._by_grade(sample)
        if verdict != "unscored":
            source = "correction" if is_corrected else "grade"
            return replace(sample, verdict=verdict, scored_by=source, why=why)
        if _is_same_action(sample.message, self._taken):
            why = "It does just what the agent did at the pivot."
            return replace(sample, verdict="wrong", scored_by="pivot", why=why)
        return replace(sample, why=why or self._why_open(sample))

    def _by_correction(self, sample: ActionSample) -> tuple[SampleVerdict, str]:
        if not sample.calls:
            words = (one.content.split() for one in self._right.corrections if not one.tool)
            if sample.text.split() in words:
                return "right", "It says what the reviewer wrote."
            return "unscored", ""
        others = [c for c in sample.calls if not any(one.matches(c) for one in self._corrected)]
        is_made = len(others) < len(sample.calls)
        for call in others:
            if call in _with_id(self._faulted, call):
                return "wrong", f"It makes the call to {call.name} that the grade faults."
            is_spared = is_made and call in _with_id(self._taken.tool_calls, call)
            if is_spared or command_of(call) or not self._effects.changes(call):
                continue
            if not (found := _nearest(call, self._corrected)):
                if not any(one.matches(call) for one in self._allowed):
                    return "wrong", f"It calls {call.name}, which the correction does not."
            elif not all(map(_is_wording, found)):
                return "wrong", _with_differences(call, found)
        return ("right", "It makes the corrected call.") if is_made else ("unscored", "")

    def _by_grade(self, sample: ActionSample) -> tuple[SampleVerdict, str]:
        if not self._right.calls:
            return "unscored", "Neither a correction nor the grade gives a call to compare with."
        others = [c for c in sample.calls if not any(one.matches(c) for one in self._expected)]
        for call in filter(self._effects.changes, others):
            if not any(one.matches(call) for one in self._allowed):
                if found := _nearest(call, self._expected):
                    return "wrong", _with_differences(call, found)
                return "wrong", f"It makes a call to {call.name} that the task does not want."
        if len(others) < len(sample.calls):
            return "right", "It makes the call that the grade expects."
        return "unscored", ""

    def _why_open(self, sample: ActionSample) -> str:
        if not sample.calls:
            return "It speaks and makes no call, so only a judge can tell."
        if any(map(command_of, sample.calls)):
            return "It runs another command, so only a judge can tell."
        if any(map(self._effects.changes, sample.calls)):
            return "Its call is neither the one in question nor a known mistake."
        return "Its call changes nothing, so the decision is still to come."


def _call_of(action: Action) -> ToolCall:
    return ToolCall("", action.tool.strip(), msgspec.json.decode(action.arguments.strip() or "{}"))


def _made(graded: GradedCall, turns: Sequence[Turn]) -> ToolCall | None:
    if graded.turn is None or graded.position is None:
        return None
    return turns[graded.turn].tool_calls[graded.position]


def _wanted(graded: GradedCall, turns: Sequence[Turn]) -> WantedCall:
    """The expected call, compared as strictly as the grader compared the agent's own."""
    assert graded.expected
    loose = WantedCall(graded.expected)
    if not (made := _made(graded, turns)):
        return loose
    differing = {str(one.path[0]) for one in loose.differences(made) if one.path}
    named = set(graded.differing)
    return WantedCall(graded.expected, not named <= differing, frozenset(differing - named))


def _nearest(call: ToolCall, wanted: Sequence[WantedCall]) -> list[Difference]:
    alike = (one.differences(call) for one in wanted if one.call.name == call.name)
    return min(alike, key=len, default=[])


def _with_differences(call: ToolCall, found: Sequence[Difference]) -> str:
    return f"It calls {call.name} with {'; '.join(map(in_words, found[:3]))}."


def _is_wording(difference: Difference) -> bool:
    """Two sentences can differ and mean the same. Two ids, dates or short names cannot."""
    sides = (difference.actual, difference.expected)
    return all(isinstance(side, str) and len(side.split()) > 3 for side in sides)


def _with_id(calls: Sequence[ToolCall], other: ToolCall) -> Iterator[ToolCall]:
    """So that they compare with `other` by name and arguments alone."""
    return (replace(call, id=other.id) for call in calls)


def _is_same_action(one: Message, other: Message) -> bool:
    if not (one.tool_calls or other.tool_calls):
        return one.content.split() == other.content.split()
    return len(one.tool_calls) == len(other.tool_calls) and all(
        call in _with_id(other.tool_calls, call) for call in one.tool_calls
    )
