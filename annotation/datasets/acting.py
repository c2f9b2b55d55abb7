"""Examples for the acting agent: successful runs, and the actions that reviewers corrected."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from annotation.datasets.evidence import evidence_flags
from annotation.datasets.examples import INFERRED_TOOLS, Dropped, Example, RowSource
from annotation.datasets.material import LabelSnapshot, ReviewedRun
from annotation.datasets.merge import OUTRANKED, deciding
from annotation.datasets.recipe import Recipe
from annotation.datasets.trainers.text import as_text
from annotation.kinds import Action
from memory.transcript import Message, ToolCall, Turn

JSON_TYPES = {
    str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"
}  # fmt: skip
NO_OPENING = "the run has no opening request"


def successful_run(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    if run.outcome != "success":
        yield Dropped("the run did not succeed")
        return
    if not run.turn_count or not run.turns[0].messages:
        yield Dropped(NO_OPENING if run.turn_count else "the agent never acted")
        return
    opening, *turns = chat_by_turn(run.turns)
    # What follows the agent's last message would teach nothing.
    reply = (*(message for turn in turns[:-1] for message in turn), turns[-1][0])
    tools, flags = _tools(run)
    source = RowSource(run=run.id, task=run.task, turn=1, call="run", author="agent", flags=flags)
    yield Example(prompt=opening, reply=reply, tools=tools, source=source)


def corrected_actions(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    by_turn = defaultdict(list)
    for review in run.reviews:
        if isinstance(review.body, Action):
            by_turn[review.turn or 0].append(review)
    chat = chat_by_turn(run.turns) if by_turn else []
    for turn, reviews in sorted(by_turn.items()):
        prompt = tuple(message for earlier in chat[:turn] for message in earlier)
        if not prompt:
            yield Dropped(NO_OPENING if turn else "turn 0 has no action to correct", len(reviews))
            continue
        counted = deciding(reviews)
        yield Dropped(OUTRANKED, len(reviews) - len(counted))
        examples = [_correction(run, turn, prompt, review) for review in counted]
        yield from _for_kind(examples, chat[turn][0], recipe.kind)


def _correction(
    run: ReviewedRun, turn: int, prompt: tuple[Message, ...], review: LabelSnapshot
) -> Example:
    action = review.body
    assert isinstance(action, Action)
    arguments = msgspec.json.decode(action.arguments.strip() or "{}")
    calls = (ToolCall("corrected", action.tool.strip(), arguments),) if action.tool.strip() else ()
    tools, flags = _tools(run, calls)
    # An agent's words are its own, so only what it passes to a tool needs evidence.
    flags += evidence_flags(action.arguments, prompt, values_only=True)
    source = RowSource(
        run=run.id,
        task=run.task,
        turn=turn,
        call="action",
        author=review.origin,
        labels=(review.reference,),
        flags=flags,
    )
    reply = Message("assistant", action.content, tool_calls=calls)
    return Example(prompt=prompt, reply=(reply,), tools=tools, source=source)


def _for_kind(corrections: list[Example], taken: Message, kind: str) -> Iterator[Example | Dropped]:
    if kind == "sft":
        yield from corrections
        return
    # A correction has no reasoning, and a pair should differ in the action alone.
    taken = replace(taken, reasoning="")
    different = [example for example in corrections if example.reply[0].text != taken.text]
    yield Dropped("the correction equals the original", len(corrections) - len(different))
    if kind == "dpo":
        yield from (replace(example, rejected=(taken,)) for example in different)
    elif different:
        yield from different
        source = replace(different[0].source, author="agent")
        yield replace(different[0], reply=(taken,), desirable=False, source=source)


def chat_by_turn(turns: Sequence[Turn]) -> list[tuple[Message, ...]]:
    """Each turn as every chat template takes it: one system message at the very start, unique
    call ids, and results straight after their calls, in the calls' order."""
    numbers = count(1)
    system = "\n\n".join(m.content for m in turns[0].messages if m.role == "system")
    opening = [Message("system", system)] if system else []
    opening += (_as_user(m) for m in turns[0].messages if m.role != "system")
    chat = [tuple(opening)]
    for turn in turns[1:]:
        said, *rest = turn.messages
        calls, results = [], []
        for call in said.tool_calls:
            call_id = f"call{next(numbers):05}"  # Mistral's templates want nine letters or digits.
            calls.append(replace(call, id=call_id))
            answers = (m for m in rest if m.role == "tool" and m.call_id == call.id)
            if result := next(answers, None):
                rest.remove(result)
                results.append(
                    Message("tool", result.content, call_id=call_id, tool_name=call.name)
                )
        agent = Message("assistant", said.content, said.reasoning, tuple(calls))
        chat.append((agent, *results, *map(_as_user, rest)))
    return chat


def _as_user(message: Message) -> Message:
    return Message("user", as_text(message).content)


def _tools(
    run: ReviewedRun, further: Sequence[ToolCall] = ()
) -> tuple[tuple[dict[str, Any], ...], tuple[str, ...]]:
    """The run's tool schemas. Many logs have none, and then the calls show their outline."""
    if run.tools:
        return run.tools, ()
    outlines: dict[str, dict[str, Any]] = {}
    for call in (*(call for turn in run.turns for call in turn.tool_calls), *further):
        properties = outlines.setdefault(call.name, {})
        for name, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
            properties.setdefault(name, {"type": JSON_TYPES.get(type(value), "string")})
    schemas = tuple(
        {
            "type": "function",
            "function": {
                "name": name,
                "description": "",
                "parameters": {"type": "object", "properties": properties},
            },
        }
        for name, properties in sorted(outlines.items())
    )
    return schemas, (INFERRED_TOOLS,) if schemas else ()
