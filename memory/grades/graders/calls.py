"""Expected against actual calls, from the answer keys of tau-bench and tau2."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory.files.json_values import Json, as_list, at, mapping, objects, text, unpacked
from memory.grades.differences import differences, in_words, shown
from memory.grades.grade import Difference, Reason
from memory.text.effects import ToolEffects
from memory.text.steps import Step, steps_of
from memory.transcript import ToolCall, Transcript

NAMED_DIFFERENCES = 3
MOST_PAIRED = 100
"""Of one tool's calls that match nothing exactly. Pairing them takes quadratic time."""


class Expected(NamedTuple):
    call: ToolCall
    compared: tuple[str, ...] | None
    """The arguments that the grader compares, where it says."""
    by_user: bool


def reasons(run: Transcript, effects: ToolEffects) -> Iterator[Reason]:
    task = mapping(run.answer_key.get("task"))
    key = mapping(task.get("evaluation_criteria")) or task
    grading = mapping(run.answer_key.get("grading"))
    if run.outcome != "failure" or "actions" not in key:
        return
    required = _required_tools(grading)
    if _state_was_right(grading) and not required:
        return

    def counts(call: ToolCall) -> bool:
        return call.name in required or effects.changes(call)

    expected = [one for one in map(_expected, objects(key["actions"])) if counts(one.call)]
    steps = [step for turn in run.turns for step in steps_of(turn.seen) if counts(step.call)]
    agents = [one for one in expected if not one.by_user]
    found = [*_compare(run, steps, agents, strict=False), *_users_missing(run, expected)]
    if not found and _state_was_wrong(grading):
        found = list(_compare(run, steps, agents, strict=True))
    for reason in found:
        if reason.kind != "unwanted_call" or not (
            _state_was_right(grading) or reason.subject in required
        ):
            yield reason


def _compare(
    run: Transcript, steps: Sequence[Step], expected: Sequence[Expected], strict: bool
) -> Iterator[Reason]:
    made = [step for step in steps if not step.failed]
    refused = [step for step in steps if step.failed]
    wanted: dict[str, list[Expected]] = defaultdict(list)
    for one in expected:
        same = next((at for at, step in enumerate(made) if _is_same(step, one, strict)), None)
        if same is not None:
            del made[same]
        # The right call, refused, is a difference only if nothing else explains the grade.
        elif strict or not any(_is_same(step, one, strict) for step in refused):
            wanted[one.call.name].append(one)

    pairs = sorted(
        (_distance(list(_differences(step, one, strict))), position, index)
        for position, step in enumerate(made[:MOST_PAIRED])
        for index, one in enumerate(wanted.get(step.call.name, [])[:MOST_PAIRED])
    )
    partners: dict[int, Expected] = {}
    taken: set[tuple[str, int]] = set()
    for _, position, index in pairs:
        name = made[position].call.name
        if position not in partners and (name, index) not in taken:
            partners[position] = wanted[name][index]
            taken.add((name, index))
    for position, step in enumerate(made):
        yield _made(run, step, partners.get(position), strict)
    for name, calls in wanted.items():
        attempts = [step for step in refused if step.call.name == name]
        for index, one in enumerate(calls):
            if (name, index) not in taken:
                yield _missing(run, one.call, attempts)


def _made(run: Transcript, step: Step, expected: Expected | None, strict: bool) -> Reason:
    name, calls = step.call.name, run.turns[step.turn].tool_calls
    position = next(at for at, call in enumerate(calls) if call is step.call)
    if expected is None:
        summary = f"Called {_short(step.call)}, which the task did not want."
        return Reason("unwanted_call", name, summary, step.turn, call=position)
    found = tuple(_differences(step, expected, strict))
    named = "; ".join(map(in_words, found[:NAMED_DIFFERENCES]))
    more = f"; and {len(found) - NAMED_DIFFERENCES} more" if found[NAMED_DIFFERENCES:] else ""
    return Reason(
        "wrong_call",
        name,
        f"Called {name} with {named}{more}.",
        step.turn,
        call=position,
        differences=found,
        expected_call=expected.call,
    )


def _missing(run: Transcript, call: ToolCall, attempts: Sequence[Step]) -> Reason:
    if not attempts:
        summary, last = f"Never called {_short(call)}.", len(run.turns) - 1
        return Reason("missing_call", call.name, summary, cites=(last,), expected_call=call)
    *earlier, turn = dict.fromkeys(step.turn for step in attempts)
    return Reason(
        "missing_call",
        call.name,
        f"Never got {_short(call)} through: the tool refused what the agent tried.",
        turn,
        cites=tuple(earlier),
        expected_call=call,
        detail=attempts[-1].complaint,
    )


def _users_missing(run: Transcript, expected: Sequence[Expected]) -> Iterator[Reason]:
    """In tau2 the agent may have to talk the user through calls of the user's own."""
    messages = (message for turn in run.turns for message in turn.messages)
    made = [call for message in messages if message.role == "user" for call in message.tool_calls]
    for call, _, by_user in expected:
        if by_user and all((m.name, m.arguments) != (call.name, call.arguments) for m in made):
            summary = f"Never got the user to call {_short(call)}."
            yield Reason("missing_call", call.name, summary, cites=(len(run.turns) - 1,))


def _expected(action: Json) -> Expected:
    arguments = mapping(unpacked(action.get("kwargs", action.get("arguments"))))
    compared = action.get("compare_args")
    return Expected(
        ToolCall("", text(action.get("name")), arguments),
        tuple(map(text, compared)) if isinstance(compared, list) else None,
        action.get("requestor") == "user",
    )


def _differences(step: Step, expected: Expected, strict: bool) -> Iterator[Difference]:
    for one in differences(step.call.arguments, expected.call.arguments, strict):
        if expected.compared is None or not one.path or one.path[0] in expected.compared:
            yield one


def _is_same(step: Step, expected: Expected, strict: bool) -> bool:
    return step.call.name == expected.call.name and not any(_differences(step, expected, strict))


def _distance(found: Sequence[Difference]) -> tuple[int, int]:
    """A call on the same record is nearer than one on another, however much else differs."""
    arguments = {str(one.path[0]) for one in found if one.path}
    other_record = sum(name.endswith("_id") and "payment" not in name for name in arguments)
    return other_record, len(arguments)


def _short(call: ToolCall) -> str:
    """With the first argument, which mostly says which record it is about."""
    values = list(mapping(call.arguments).values())
    return f"{call.name}({shown(values[0], 40) if values else ''}{', …' if values[1:] else ''})"


def _required_tools(grading: Json) -> set[str]:
    """Where calls are graded themselves, a missed one counts even if it changes nothing."""
    if "ACTION" not in as_list(grading.get("reward_basis")):
        return set()
    checks = objects(grading.get("action_checks"))
    return {text(at(one, "action", "name")) for one in checks if one.get("action_match") is False}


def _state_checks(grading: Json) -> list[bool]:
    checks = (
        at(grading, "info", "r_actions"),
        at(grading, "reward_breakdown", "DB"),
        at(grading, "reward_breakdown", "ENV_ASSERTION"),
        None if grading.get("reward_breakdown") else at(grading, "db_check", "db_match"),
    )
    return [bool(check) for check in checks if check is not None]


def _state_was_right(grading: Json) -> bool:
    checks = _state_checks(grading)
    return all(checks) if checks else bool(grading.get("reward_breakdown"))


def _state_was_wrong(grading: Json) -> bool:
    return not all(_state_checks(grading))
