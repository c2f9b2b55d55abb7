"""All the lessons of a run: from its pivots, from its events, and enough silences beside them."""

from collections.abc import Collection, Iterator
from math import floor

from annotation.datasets.event_lessons import REPLACED, event_lessons
from annotation.datasets.examples import Dropped
from annotation.datasets.judging import Verdicts, turn_of, written_text
from annotation.datasets.lessons import Lesson
from annotation.datasets.material import LabelSnapshot, ReviewedRun
from annotation.datasets.merge import OUTRANKED
from annotation.datasets.pivot_lessons import PivotLessons
from annotation.datasets.recipe import Call, Recipe
from annotation.datasets.replies import why_unfit
from annotation.datasets.selection import NOT_SAMPLED, select
from annotation.datasets.silences import silences
from annotation.datasets.split import stable_fraction
from memory.engines.model.answers import SILENCE

NO_REMINDER = "the pivot has no reminder"
UNTESTED = "no pivot test holds for it"
NO_VARIANCE = "without a reminder, its samples were not both right and wrong"
UNCONFIRMED = "a draft that nobody has accepted"


def lessons_of(
    run: ReviewedRun, verdicts: Verdicts, recipe: Recipe, calls: Collection[Call]
) -> Iterator[Lesson | Dropped]:
    pivots = []
    for pivot in verdicts.pivots:
        if reason := why_no_lesson(run, pivot, recipe):
            yield Dropped(reason)
        else:
            pivots.append(pivot)
    if "intervention" in calls:
        yield Dropped(NO_REMINDER, sum(not written_text(pivot) for pivot in pivots))
    taught = PivotLessons(run, pivots)

    reminders = quiet = unsampled = 0
    for lesson in _reviewed_and_written(taught, verdicts, recipe, calls):
        if lesson == Dropped(NOT_SAMPLED):
            unsampled += 1
            continue
        if isinstance(lesson, Lesson):
            yield from drop_unfit(lesson)
            if lesson.stage == "intervention":
                kept = [t.text for t in lesson.good if not (t.gap and recipe.grounded_only)]
                quiet += kept.count(SILENCE)
                reminders += len(kept) - kept.count(SILENCE)
        yield lesson

    if recipe.kind != "dpo":
        wanted = floor(recipe.silence_ratio * reminders + stable_fraction("round", run.task))
        for lesson in silences(taught, recipe, wanted - quiet):
            unsampled -= lesson.run is run
            yield lesson
    yield Dropped(NOT_SAMPLED, max(unsampled, 0))
    yield Dropped(OUTRANKED, verdicts.outranked)


def why_no_lesson(run: ReviewedRun, pivot: LabelSnapshot, recipe: Recipe) -> str:
    if pivot.origin == "model" and not recipe.include_drafts:
        return UNCONFIRMED
    if getattr(pivot.body, "category", "") == "not_memory":
        return "the pivot's category says that no reminder would have helped"
    if turn_of(pivot) > run.turn_count:
        return "the agent never acted"
    if _is_rewound(run, turn_of(pivot)):
        return "the turn was rewound"
    return _why_not_by_tests(run, pivot, recipe) if recipe.needs_pivot_tests else ""


def _why_not_by_tests(run: ReviewedRun, pivot: LabelSnapshot, recipe: Recipe) -> str:
    """Why the pivot's tests rule it out, or "". It is enough that one model's test passes."""
    place = (pivot.turn, written_text(pivot))
    if not (tests := [test for test in run.pivot_tests if (test.turn, test.reminder) == place]):
        return UNTESTED
    if recipe.helped_only and not any(test.helped for test in tests):
        return "its reminder did not help in a pivot test"
    return NO_VARIANCE if recipe.varying_only and not any(test.varies for test in tests) else ""


def _teaches_a_reminder(lesson: Lesson) -> bool:
    return lesson.stage == "intervention" and any(one.text != SILENCE for one in lesson.good)


def _is_rewound(run: ReviewedRun, turn: int) -> bool:
    return turn <= run.turn_count and run.turns[turn].is_rewound


def drop_unfit(lesson: Lesson) -> list[Dropped]:
    reasons = [why_unfit(lesson, target.text) for target in lesson.good]
    lesson.good = [target for target, why in zip(lesson.good, reasons, strict=True) if not why]
    return [Dropped(reason) for reason in reasons if reason]


def _reviewed_and_written(
    taught: PivotLessons, verdicts: Verdicts, recipe: Recipe, calls: Collection[Call]
) -> Iterator[Lesson | Dropped]:
    run, stored_at = taught.run, set()
    # DPO needs a rejected reply, and a pivot's bank updates and recalls have none.
    if recipe.kind != "dpo":
        for lesson in taught.bank_updates() if "bank" in calls else ():
            stored_at.add(lesson.turn)
            yield lesson
        yield from taught.recalls() if "recall" in calls else ()
    yield from taught.reminders() if "intervention" in calls else ()
    for selection in select(run, verdicts, recipe, calls):
        if isinstance(selection, Dropped):
            yield selection
            continue
        for found in event_lessons(run, selection, recipe):
            if isinstance(found, Dropped):
                yield found
            elif found.stage == "bank" and found.turn in stored_at:
                yield Dropped(REPLACED)
            elif found.stage == "intervention" and _is_rewound(run, found.turn):
                yield Dropped("the turn was rewound")
            elif recipe.needs_pivot_tests and _teaches_a_reminder(found):
                yield Dropped(UNTESTED)
            else:
                yield found
