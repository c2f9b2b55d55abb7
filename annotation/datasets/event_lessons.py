"""The lessons in what an engine wrote, and in what reviewers said of it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from annotation.datasets.examples import GENERATED_INTENT, Dropped
from annotation.datasets.grounding import Gap, gap_in, missing_identifiers
from annotation.datasets.judging import written_text
from annotation.datasets.lessons import Lesson, Target, as_messages
from annotation.datasets.material import KeptEvent, ReviewedRun, author_of
from annotation.datasets.merge import TIED
from annotation.datasets.recipe import Recipe
from annotation.datasets.replies import as_asked, within_limit, written_reminder
from annotation.datasets.selection import Chosen, Selection, why_not_unreviewed
from memory.engines.model.answers import SILENCE
from memory.events import Intervention, Page, Recall
from memory.replays.calls import Call, Calls

REJECTED = "a reviewer rejected it, or rated it under the threshold"
REPLACED = "a reviewer's text replaces it"
EMPTY = "the reply is empty"


def event_lessons(
    run: ReviewedRun, selection: Selection, recipe: Recipe
) -> Iterator[Lesson | Dropped]:
    replay = selection.replay
    own_events = [kept.event for kept in replay.events if kept.origin != "asked"]
    calls = Calls(run.turns, replay.settings, own_events)
    for chosen in selection.chosen:
        event = chosen.kept.event
        failed = isinstance(event, Page) and not event.cue
        # A page whose call failed has no cue. A placeholder lets its prompt be rebuilt.
        steps = calls.of(replace(event, cue="-") if failed else event)
        if not steps:
            yield Dropped("no engine call lies behind it, so it has no prompt")
            continue
        yield from _earlier_steps(run, chosen, steps[:-1], recipe)
        reply = "" if failed else steps[-1].reply
        yield _judged(run, chosen, _step_to_teach(chosen, steps), reply, recipe)


def _step_to_teach(chosen: Chosen, steps: list[Call]) -> Call:
    """A recall is often corrected because it lost a fact on the way. The step that read the fact
    is the last one that could have written the correction."""
    texts = list(map(written_text, chosen.judgement.corrections))
    for step in reversed(steps):
        if not any(gap_in(text, step.prompt[-1]["content"]) for text in texts):
            return step
    return steps[-1]


def _earlier_steps(
    run: ReviewedRun, chosen: Chosen, steps: list[Call], recipe: Recipe
) -> Iterator[Lesson | Dropped]:
    """A reviewer sees only the end of a recall, so its drafts are never more than unreviewed."""
    judgement = chosen.judgement
    reason = why_not_unreviewed(chosen.kept, recipe)
    if judgement.standing in ("rejected", "passed over", "tied") or judgement.corrections:
        reason = reason or "a draft of a recall that was rejected or corrected"
    for step in steps:
        if reason or not step.reply:
            yield Dropped(reason or EMPTY)
        else:
            lesson = _lesson(run, chosen.kept, step)
            lesson.good.append(_own(lesson, chosen.kept, step.reply))
            yield lesson


def _lesson(run: ReviewedRun, kept: KeptEvent, call: Call) -> Lesson:
    return Lesson(run, kept.event.turn, kept.engine, call.request, as_messages(call.prompt))


def _own(lesson: Lesson, kept: KeptEvent, reply: str) -> Target:
    event, author = kept.event, author_of(kept.engine)
    if isinstance(event, Page) and author == "extractive":
        reply = within_limit(lesson, as_asked(lesson, reply))
    elif isinstance(event, Intervention) and event.text and not event.forgetting:
        reply = written_reminder(lesson, event.text, "", event.entries)
    prompt = "\n".join(message.content for message in lesson.prompt)
    invented = missing_identifiers(reply, prompt) if author == "model" else []
    return Target(reply, author, notes=_notes(kept), gap=Gap(tuple(invented)) if invented else None)


def _judged(run: ReviewedRun, chosen: Chosen, call: Call, reply: str, recipe: Recipe) -> Lesson:
    kept, judgement = chosen.kept, chosen.judgement
    lesson = _lesson(run, kept, call)
    own = replace(_own(lesson, kept, reply), reviews=judgement.reviews)
    lesson.event, lesson.standing, lesson.compared = kept.id, judgement.standing, own
    lesson.left_out = _why_left_out(chosen, own, recipe)
    lesson.good = list(_written_replies(lesson, chosen))
    if not lesson.left_out:
        lesson.good.append(own)
    if judgement.standing == "rejected":
        lesson.bad.append(own)
    elif judgement.corrections:
        lesson.bettered.append(own)
    if isinstance(kept.event, Intervention):
        _weigh_silence(lesson, chosen, own)
    return lesson


def _why_left_out(chosen: Chosen, own: Target, recipe: Recipe) -> str:
    judgement = chosen.judgement
    if judgement.corrections or judgement.reminders:
        return REPLACED
    if judgement.standing in ("rejected", "passed over"):
        return REJECTED
    if judgement.standing == "tied":
        return TIED
    if not own.text:
        return EMPTY
    if judgement.standing == "approved":
        by_model = judgement.reviews[0].origin == "model"
        if not by_model or recipe.kind in ("dpo", "kto"):
            return ""
    return why_not_unreviewed(chosen.kept, recipe)


def _weigh_silence(lesson: Lesson, chosen: Chosen, own: Target) -> None:
    """Asking for a reminder rejects silence, and rejecting a reminder asks for silence."""
    judgement = chosen.judgement
    if judgement.reminders or judgement.standing == "approved":
        reviews = judgement.reminders or judgement.reviews
        author = own.author if own.text == SILENCE else reviews[0].origin
        gaps = [target.gap for target in lesson.good]
        gap = gaps[0] if gaps and all(gaps) else None
        lesson.bad.append(Target(SILENCE, author, reviews, gap=gap))
    elif judgement.standing == "rejected" and not lesson.good and not chosen.at_reminder:
        lesson.good.append(Target(SILENCE, judgement.reviews[0].origin, judgement.reviews))


def _written_replies(lesson: Lesson, chosen: Chosen) -> Iterator[Target]:
    kept, by_text = chosen.kept, defaultdict(list)
    for review in (*chosen.judgement.reminders, *chosen.judgement.corrections):
        by_text[written_text(review)].append(review)
    for text, reviews in by_text.items():
        reply = text
        if isinstance(kept.event, Intervention):
            reply = written_reminder(lesson, text, kept.event.forgetting or "", ())
        elif isinstance(kept.event, Page):
            reply = as_asked(lesson, text)
        # A cue's headings come from the instructions.
        shown = lesson.shown + (lesson.prompt[0].content if isinstance(kept.event, Page) else "")
        gap = gap_in(text, shown, lesson.run.turns)
        yield Target(reply, reviews[0].origin, reviews, _notes(kept), gap)


def _notes(kept: KeptEvent) -> tuple[str, ...]:
    return (GENERATED_INTENT,) if isinstance(kept.event, Recall) and kept.event.generated else ()
