"""Examples for a memory model: the `sft`, `rl`, `kto` and `dpo` views of a run's lessons."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from annotation.datasets.examples import Dropped, Example, RowSource
from annotation.datasets.judging import Contest, Verdicts
from annotation.datasets.lessons import Lesson, Target, lessons_of
from annotation.datasets.material import ReviewedRun
from annotation.datasets.merge import TIED
from annotation.datasets.recipe import Recipe
from memory.engines.model.answers import SILENCE
from memory.transcript import Message

REWARDED_CALLS = ("recall", "intervention")
Pair = tuple[Lesson, Target, Target]


def targets(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    """For `sft` the good replies are targets, and for `rl` they are references."""
    calls = [call for call in recipe.calls if recipe.kind != "rl" or call in REWARDED_CALLS]
    for lesson in lessons_of(run, Verdicts(run.reviews, recipe.min_rating), recipe, calls):
        if isinstance(lesson, Dropped):
            yield lesson
            continue
        if lesson.left_out:
            yield Dropped(lesson.left_out)
        yield from (_example(run, lesson, reply) for reply in lesson.good)


def judged_replies(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    for lesson in lessons_of(run, Verdicts(run.reviews, recipe.min_rating), recipe, recipe.calls):
        if isinstance(lesson, Dropped):
            yield lesson
            continue
        standing = lesson.judgement.standing
        good = [lesson.own] if standing == "preferred" else lesson.good
        bad = [lesson.own] if standing == "passed over" else lesson.bad
        if lesson.own.text not in {reply.text for reply in good + bad}:
            yield Dropped(lesson.left_out)
        yield from (_example(run, lesson, reply) for reply in good)
        for reply in bad:
            if reply.text and reply.text not in {better.text for better in good}:
                yield replace(_example(run, lesson, reply), desirable=False)


def pairs(run: ReviewedRun, recipe: Recipe) -> Iterator[Example | Dropped]:
    verdicts = Verdicts(run.reviews, recipe.min_rating)
    lessons: dict[int, Lesson] = {}
    by_prompt = defaultdict(list)
    for lesson in lessons_of(run, verdicts, recipe, recipe.calls):
        if isinstance(lesson, Dropped):
            yield lesson
        else:
            lessons[lesson.kept.id] = lesson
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
            yield replace(_example(run, lesson, chosen), rejected=_said(worse))


def _preferred(contest: Contest, lessons: dict[int, Lesson]) -> Pair | Dropped:
    """Both recalls are read as replies to the winner's prompt."""
    if contest.winner is None or contest.loser is None:
        return Dropped(TIED)
    winner, loser = lessons.get(contest.winner), lessons.get(contest.loser)
    if not winner or not loser or _intent(winner) != _intent(loser):
        return Dropped("the two recalls share no prompt")
    return winner, replace(winner.own, reviews=contest.reviews), replace(loser.own, reviews=())


def _intent(lesson: Lesson) -> str:
    return getattr(lesson.kept.event, "intent", "")


def _better_and_worse(group: list[Lesson]) -> Iterator[Pair | Dropped]:
    """Pair the replies to one prompt, whichever replay or reviewer they came from."""
    bad = [reply for lesson in group for reply in lesson.bad]
    for lesson in group:
        corrected = lesson.judgement.corrections and lesson.own not in bad
        worse = [*bad, lesson.own] if corrected else bad
        yield from ((lesson, better, reply) for better in lesson.good for reply in worse)
        compared = lesson.judgement.standing in ("preferred", "passed over")
        paired = worse if lesson.good else lesson.bad and any(other.good for other in group)
        if not paired and not compared:
            yield Dropped("no second reply to pair it with")


def _example(run: ReviewedRun, lesson: Lesson, reply: Target) -> Example:
    decision = "silence" if reply.text == SILENCE else "reminder"
    source = RowSource(
        run=run.id,
        task=run.task,
        turn=lesson.kept.event.turn,
        call=decision if lesson.stage == "intervention" else lesson.stage,
        author=reply.author,
        engine=lesson.kept.engine,
        labels=tuple(sorted({review.reference for review in reply.reviews})),
        flags=reply.flags,
    )
    return Example(prompt=lesson.prompt, reply=_said(reply), source=source)


def _said(reply: Target) -> tuple[Message, ...]:
    return (Message("assistant", reply.text),)
