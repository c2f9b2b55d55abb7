"""Examples for the acting agent: successful runs, and the actions that reviewers corrected."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from annotation.datasets.examples import INFERRED_TOOLS, UNGROUNDED, Dropped, Example, RowSource
from annotation.datasets.grounding import missing_identifiers
from annotation.datasets.material import LabelSnapshot, ReviewedRun
from annotation.datasets.merge import OUTRANKED, deciding
from annotation.datasets.recipe import Recipe
from annotation.datasets.trainers.text import as_text, to_json
from annotation.kinds import Action
from memory.paging.tool import TOOL_NAME, TOOL_SCHEMA
from memory.policies.recorded import RecordedContext, recorded_context
from memory.text.values import leaves
from memory.transcript import Message, ToolCall, Turn, split_turns

JSON_TYPES = {
    str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"
}  # fmt: skip
NO_OPENING = "the run has no opening request"


def successful_run(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    if run.outcome != "success":
        yield Dropped("the run did not succeed")
        return
    opening, *turns = chat_by_turn(split_turns(_seen(run.turns)))
    if not turns or not opening:
        yield Dropped(NO_OPENING if turns else "the agent never acted")
        return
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
    for turn, reviews in sorted(by_turn.items()):
        context = recorded_context(run.whole_turns, run.recorded, turn)
        if reason := _why_not_corrected(run, turn, context):
            yield Dropped(reason, len(reviews))
            continue
        said = run.turns[turn].messages[0]
        *earlier, (taken,) = chat_by_turn(split_turns((*context.messages, said)))
        prompt = tuple(message for messages in earlier for message in messages)
        counted = deciding(reviews)
        yield Dropped(OUTRANKED, len(reviews) - len(counted))
        examples = [_correction(run, turn, prompt, review) for review in counted]
        yield from _for_kind(examples, taken, recipe.kind)


def _why_not_corrected(run: ReviewedRun, turn: int, context: RecordedContext) -> str:
    if not turn:
        return "turn 0 has no action to correct"
    if run.turns[turn].is_rewound:
        return "the turn was rewound"
    if context.doubts:
        return "the log does not say what a compaction left in the agent's context"
    if any(message.unseen for message in context.messages):
        return "the agent's context held messages that were later rewound"
    return "" if context.messages else NO_OPENING


def _seen(turns: Sequence[Turn]) -> Iterator[Message]:
    return (message for turn in turns for message in turn.messages if not message.unseen)


def _correction(
    run: ReviewedRun, turn: int, prompt: tuple[Message, ...], review: LabelSnapshot
) -> Example:
    action = review.body
    assert isinstance(action, Action)
    arguments = msgspec.json.decode(action.arguments.strip() or "{}")
    calls = (ToolCall("corrected", action.tool.strip(), arguments),) if action.tool.strip() else ()
    tools, flags = _tools(run, calls)
    # An agent's words are its own, so only what it passes to a tool needs evidence.
    shown = "\n".join((*(message.text for message in prompt), to_json(run.tools)))
    if missing_identifiers(" ".join(text for _, text in leaves(arguments)), shown):
        flags += (UNGROUNDED,)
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
    """The run's tool schemas. Where a log lacks one, the calls show its outline."""
    declared = {tool.get("function", tool).get("name") for tool in run.tools}
    outlines: dict[str, dict[str, Any]] = {}
    for call in (*(call for turn in run.turns for call in turn.tool_calls), *further):
        if call.name in declared:
            continue
        properties = outlines.setdefault(call.name, {})
        for name, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
            properties.setdefault(name, {"type": JSON_TYPES.get(type(value), "string")})
    # The gateway and rollouts add the memory tool to those that the agent declared.
    is_ours = "goal" in outlines.get(TOOL_NAME, ())
    known = (*run.tools, TOOL_SCHEMA) if is_ours else run.tools
    if is_ours:
        del outlines[TOOL_NAME]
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
    return known + schemas, (INFERRED_TOOLS,) if schemas else ()
