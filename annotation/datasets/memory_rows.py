"""Examples for a memory model: the `sft`, `rl`, `kto` and `dpo` views of a run's lessons."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from annotation.datasets.curriculum import lessons_of
from annotation.datasets.examples import DRAFT, Dropped, Example, RowSource
from annotation.datasets.judging import Contest, Verdicts
from annotation.datasets.lessons import Lesson, Target
from annotation.datasets.material import ReviewedRun
from annotation.datasets.merge import TIED
from annotation.datasets.recipe import Recipe
from annotation.datasets.replies import why_unfit
from memory.engines.model.answers import SILENCE
from memory.transcript import Message

REWARDED_CALLS = ("recall", "intervention")
Pair = tuple[Lesson, Target, Target]


def targets(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    """For `sft` the good replies are targets, and for `rl` they are references."""
    calls = [call for call in recipe.calls if recipe.kind != "rl" or call in REWARDED_CALLS]
    for lesson in lessons_of(run, Verdicts(run.reviews, recipe), recipe, calls):
        if isinstance(lesson, Dropped):
            yield lesson
            continue
        if lesson.left_out:
            yield Dropped(lesson.left_out)
        yield from (_example(lesson, reply) for reply in lesson.good)


def judged_replies(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    for lesson in lessons_of(run, Verdicts(run.reviews, recipe), recipe, recipe.calls):
        if isinstance(lesson, Dropped):
            yield lesson
            continue
        own, good, bad = lesson.compared, lesson.good, lesson.bad
        if own and lesson.standing == "preferred" and not why_unfit(lesson, own.text):
            good = [own]
        elif own and lesson.standing == "passed over":
            bad = [own]
        if own and lesson.left_out and own.text not in {reply.text for reply in good + bad}:
            yield Dropped(lesson.left_out)
        yield from (_example(lesson, reply) for reply in good)
        for reply in bad:
            if reply.text and reply.text not in {better.text for better in good}:
                # A negative example may be ungrounded, so its gap must not drop the row.
                avoided = reply if reply.text == SILENCE else replace(reply, gap=None)
                yield replace(_example(lesson, avoided), desirable=False)


def pairs(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    verdicts = Verdicts(run.reviews, recipe)
    lessons: dict[int | None, Lesson] = {}
    by_prompt = defaultdict(list)
    for lesson in lessons_of(run, verdicts, recipe, recipe.calls):
        if isinstance(lesson, Dropped):
            yield lesson
        else:
            lessons[lesson.event] = lesson
            by_prompt[lesson.prompt].append(lesson)

    contests = verdicts.contests if "recall" in recipe.calls else []
    found = [_preferred(contest, lessons) for contest in contests]
    found += [pair for group in by_prompt.values() for pair in _better_and_worse(group)]
    ordered = set()
    for pair in found:
        if isinstance(pair, Dropped):
            yield pair
            continue
        lesson, better, worse = pair
        if better.text == worse.text or not (better.text and worse.text):
            yield Dropped("the two replies are the same, or one is empty")
        elif (lesson.prompt, worse.text, better.text) in ordered:
            yield Dropped("another label orders this pair the other way")
        else:
            ordered.add((lesson.prompt, better.text, worse.text))
            chosen = replace(better, reviews=[*better.reviews, *worse.reviews])
            yield replace(_example(lesson, chosen), rejected=_said(worse))


def _preferred(contest: Contest, lessons: dict[int | None, Lesson]) -> Pair | Dropped:
    """Both recalls are read as replies to the winner's prompt."""
    if contest.winner is None or contest.loser is None:
        return Dropped(TIED)
    winner, loser = lessons.get(contest.winner), lessons.get(contest.loser)
    if not winner or not loser or _intent(winner) != _intent(loser):
        return Dropped("the two recalls share no prompt")
    assert winner.compared
    assert loser.compared
    if reason := why_unfit(winner, winner.compared.text):
        return Dropped(reason)
    better = replace(winner.compared, reviews=contest.reviews)
    return winner, better, replace(loser.compared, reviews=())


def _intent(lesson: Lesson) -> str:
    return getattr(lesson.request, "intent", "")


def _better_and_worse(group: list[Lesson]) -> Iterator[Pair | Dropped]:
    """Pair the replies to one prompt, whichever replay or reviewer they came from."""
    bad = [reply for lesson in group for reply in lesson.bad]
    for lesson in group:
        worse = [*bad, *lesson.bettered]
        yield from ((lesson, better, reply) for better in lesson.good for reply in worse)
        compared = lesson.standing in ("preferred", "passed over")
        paired = worse if lesson.good else lesson.bad and any(other.good for other in group)
        if not paired and not compared:
            yield Dropped("no second reply to pair it with")


def _example(lesson: Lesson, reply: Target) -> Example:
    decision = "silence" if reply.text == SILENCE else "reminder"
    accepted = next((review for review in reply.reviews if review.drafted_by), None)
    draft = reply.reviews[0].reviewer if DRAFT in reply.flags else ""
    source = RowSource(
        run=lesson.run.id,
        task=lesson.run.task,
        turn=lesson.turn,
        call=decision if lesson.stage == "intervention" else lesson.stage,
        author=reply.author,
        engine=lesson.engine,
        labels=tuple(sorted({review.reference for review in reply.reviews})),
        flags=reply.flags,
        drafted_by=accepted.drafted_by if accepted else draft,
        accepted_by=accepted.reviewer if accepted else "",
    )
    return Example(prompt=lesson.prompt, reply=_said(reply), source=source)


def _said(reply: Target) -> tuple[Message, ...]:
    return (Message("assistant", reply.text),)
