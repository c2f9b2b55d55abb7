"""A lesson is one memory call's prompt, with the replies to learn and to avoid.

Each kind of dataset is a view of the same lessons.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec import Struct

from annotation.datasets.evidence import evidence_flags
from annotation.datasets.examples import GENERATED_INTENT, Author, Dropped
from annotation.datasets.judging import Judgement, Verdicts, written_text
from annotation.datasets.material import KeptEvent, LabelSnapshot, ReviewedRun
from annotation.datasets.merge import TIED
from annotation.datasets.recipe import Call as CallName
from annotation.datasets.recipe import Recipe
from annotation.datasets.selection import Chosen, author_of, select, why_not_unreviewed
from annotation.kinds import Pivot
from memory.engines.model.answers import SILENCE, write_intervention
from memory.events import Forgetting, Intervention, Recall
from memory.replays.calls import Call, Calls
from memory.transcript import Message

REJECTED = "a reviewer rejected it, or rated it under the threshold"
REPLACED = "a reviewer's text replaces it"


class Target(Struct, frozen=True):
    text: str
    author: Author
    reviews: Sequence[LabelSnapshot] = ()
    flags: tuple[str, ...] = ()


@dataclass
class Lesson:
    kept: KeptEvent
    judgement: Judgement
    stage: str
    prompt: tuple[Message, ...]
    own: Target
    """What the engine replied."""
    good: list[Target] = field(default_factory=list)
    bad: list[Target] = field(default_factory=list)
    left_out: str = ""
    """Why the engine's own reply is not among the good ones."""


def lessons_of(
    run: ReviewedRun, verdicts: Verdicts, recipe: Recipe, names: Collection[CallName]
) -> Iterator[Lesson | Dropped]:
    for selection in select(run, verdicts, recipe, names):
        if isinstance(selection, Dropped):
            yield selection
            continue
        replay = selection.replay
        own_events = [kept.event for kept in replay.events if kept.origin != "asked"]
        calls = Calls(run.turns, replay.settings, own_events)
        for chosen in selection.chosen:
            steps = calls.of(chosen.kept.event)
            if not steps:
                yield Dropped("no engine call lies behind it, so it has no prompt")
                continue
            yield from _earlier_steps(chosen, steps[:-1], recipe)
            yield _lesson(run, chosen, steps[-1], recipe)


def _earlier_steps(chosen: Chosen, steps: list[Call], recipe: Recipe) -> Iterator[Lesson | Dropped]:
    """A reviewer sees only the end of a recall, so its drafts are never more than unreviewed."""
    judgement = chosen.judgement
    reason = why_not_unreviewed(chosen.kept, recipe)
    if judgement.standing in ("rejected", "passed over", "tied") or judgement.corrections:
        reason = reason or "a draft of a recall that was rejected or corrected"
    for step in steps:
        if reason or not step.reply:
            yield Dropped(reason or "the reply is empty")
        else:
            own = Target(step.reply, author_of(chosen.kept), flags=_flags(chosen.kept))
            yield Lesson(chosen.kept, Judgement(), step.stage, _prompt(step), own, good=[own])


def _lesson(run: ReviewedRun, chosen: Chosen, call: Call, recipe: Recipe) -> Lesson:
    kept, judgement = chosen.kept, chosen.judgement
    own = Target(call.reply, author_of(kept), judgement.reviews, _flags(kept))
    lesson = Lesson(kept, judgement, call.stage, _prompt(call), own)
    lesson.left_out = _why_left_out(chosen, own, recipe)
    lesson.good = _written_replies(run, lesson)
    if not lesson.left_out:
        lesson.good.append(own)
    if judgement.standing == "rejected":
        lesson.bad.append(own)
    if isinstance(kept.event, Intervention):
        _weigh_silence(lesson, chosen.at_reminder)
    return lesson


def _why_left_out(chosen: Chosen, own: Target, recipe: Recipe) -> str:
    judgement = chosen.judgement
    if judgement.corrections or (judgement.reminders and judgement.standing != "approved"):
        return REPLACED
    if judgement.standing in ("rejected", "passed over"):
        return REJECTED
    if judgement.standing == "tied":
        return TIED
    if not own.text:
        return "the reply is empty"
    if own.text == SILENCE:
        return ""
    if judgement.standing == "approved":
        by_model = judgement.reviews[0].origin == "model"
        if not by_model or recipe.kind in ("dpo", "kto"):
            return ""
    return why_not_unreviewed(chosen.kept, recipe)


def _weigh_silence(lesson: Lesson, at_reminder: bool) -> None:
    """Asking for a reminder rejects silence, and rejecting a reminder asks for silence."""
    judgement = lesson.judgement
    if judgement.reminders or judgement.standing == "approved":
        reviews = judgement.reminders or judgement.reviews
        author = lesson.own.author if lesson.own.text == SILENCE else reviews[0].origin
        lesson.bad.append(Target(SILENCE, author, reviews))
    elif judgement.standing == "rejected" and not lesson.good and not at_reminder:
        lesson.good.append(Target(SILENCE, judgement.reviews[0].origin, judgement.reviews))


def _written_replies(run: ReviewedRun, lesson: Lesson) -> list[Target]:
    by_text = defaultdict(list)
    for review in (*lesson.judgement.reminders, *lesson.judgement.corrections):
        by_text[written_text(review)].append(review)
    return [_written_reply(run, lesson, text, reviews) for text, reviews in by_text.items()]


def _written_reply(
    run: ReviewedRun, lesson: Lesson, text: str, reviews: list[LabelSnapshot]
) -> Target:
    body, evidence, quote = reviews[0].body, "", ""
    forgetting = getattr(lesson.kept.event, "forgetting", None)
    if isinstance(body, Pivot):
        forgetting = body.category if body.category in get_args(Forgetting) else None
        evidence = "" if body.evidence_turn is None else run.turns[body.evidence_turn].text
        quote = body.quote.text if body.quote else ""
    flags = _flags(lesson.kept) + evidence_flags(text, lesson.prompt, evidence, quote)
    reply = write_intervention(text, forgetting) if lesson.stage == "intervention" else text
    return Target(reply, reviews[0].origin, reviews, flags)


def _flags(kept: KeptEvent) -> tuple[str, ...]:
    return (GENERATED_INTENT,) if isinstance(kept.event, Recall) and kept.event.generated else ()


def _prompt(call: Call) -> tuple[Message, ...]:
    return tuple(Message(message["role"], message["content"]) for message in call.prompt)
