"""Examples for the acting agent: successful runs, corrected actions, and sampled ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from annotation.datasets.curriculum import NO_VARIANCE, UNCONFIRMED
from annotation.datasets.examples import (
    DRAFT,
    INFERRED_TOOLS,
    UNGROUNDED,
    Dropped,
    Example,
    RowSource,
)
from annotation.datasets.grounding import missing_identifiers
from annotation.datasets.material import LabelSnapshot, PivotTestSnapshot, ReviewedRun
from annotation.datasets.merge import OUTRANKED, deciding
from annotation.datasets.recipe import Recipe
from annotation.kinds import Action
from annotation.reading.agent_chat import chat_by_turn, offered_tools
from memory.llm.call_text import to_json
from memory.policies.recorded import RecordedContext, recorded_context
from memory.text.values import leaves
from memory.transcript import Message, ToolCall, Turn, split_turns

NO_OPENING = "the run has no opening request"
REWOUND_CONTEXT = "the agent's context held messages that were later rewound"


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


def sampled_actions(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    """A right and a wrong sample from one pivot test, both taken without the reminder."""
    for test in run.pivot_tests:
        if test.drafted_by and not recipe.include_drafts:
            yield Dropped(UNCONFIRMED)
        elif not test.varies:
            yield Dropped(NO_VARIANCE)
        elif any(message.unseen for message in test.context):
            yield Dropped(REWOUND_CONTEXT)
        else:
            yield from _sampled_pairs(run, test)


def _sampled_pairs(run: ReviewedRun, test: PivotTestSnapshot) -> Iterator[Example]:
    accepted = next((r for r in run.reviews if r.reference == test.label and r.drafted_by), None)
    # Each sample is used once, so that one pivot does not outweigh the others.
    for right, wrong in zip(test.right, test.wrong, strict=False):
        *earlier, chosen = chat_by_turn(split_turns((*test.context, right)))
        rejected = chat_by_turn(split_turns((*test.context, wrong)))[-1]
        tools, flags = _tools(run, right.tool_calls + wrong.tool_calls)
        source = RowSource(
            run=run.id,
            task=run.task,
            turn=test.turn,
            call="action",
            author="model",
            engine=test.model,
            labels=(test.label,),
            flags=(*flags, DRAFT) if test.drafted_by else flags,
            drafted_by=accepted.drafted_by if accepted else test.drafted_by,
            accepted_by=accepted.reviewer if accepted else "",
        )
        prompt = tuple(message for messages in earlier for message in messages)
        yield Example(prompt=prompt, reply=chosen, rejected=rejected, tools=tools, source=source)


def _why_not_corrected(run: ReviewedRun, turn: int, context: RecordedContext) -> str:
    if not turn:
        return "turn 0 has no action to correct"
    if run.turns[turn].is_rewound:
        return "the turn was rewound"
    if context.doubts:
        return "the log does not say what a compaction left in the agent's context"
    if any(message.unseen for message in context.messages):
        return REWOUND_CONTEXT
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


def _tools(
    run: ReviewedRun, further: Sequence[ToolCall] = ()
) -> tuple[tuple[dict[str, Any], ...], tuple[str, ...]]:
    """The run's tool schemas. Where a log lacks one, the calls show its outline."""
    made = (call for turn in run.turns for call in turn.tool_calls)
    known, outlines = offered_tools(run.tools, (*made, *further))
    return known + outlines, (INFERRED_TOOLS,) if outlines else ()
