"""Turns at which to teach silence. Nobody reviewed them, so each needs a reason to be trusted.

Those that look most like a pivot come first: a model learns little from an easy case.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from annotation.datasets.examples import SAME_STEP
from annotation.datasets.excerpts import Excerpt
from annotation.datasets.grounding import shows
from annotation.datasets.judging import Verdicts, turn_of, written_text
from annotation.datasets.lessons import Lesson, Target
from annotation.datasets.material import ReviewedRun, author_of
from annotation.datasets.pivot_lessons import PivotLessons
from annotation.datasets.recipe import Recipe
from annotation.datasets.selection import why_not_run
from annotation.datasets.split import stable_fraction
from annotation.datasets.taught import TaughtMemory
from annotation.kinds import MissedReminder, NoPivot, Pivot
from memory.engines.model.answers import SILENCE
from memory.events import Failure, Intervention
from memory.settings import BEFORE_CHANGES
from memory.state.pages import turn_text
from memory.state.requests import WINDOW_TURNS
from memory.text.relevance import best_matches
from memory.transcript import Turn


def silences(taught: PivotLessons, recipe: Recipe, wanted: int) -> Iterator[Lesson]:
    def hardest_first() -> Iterator[Lesson]:
        yield from _in_successful_attempts(taught, recipe)
        yield from _in_own_run(taught, recipe)

    return islice(hardest_first(), max(wanted, 0))


def _in_own_run(taught: PivotLessons, recipe: Recipe) -> Iterator[Lesson]:
    run = taught.run
    risky = {_tools(run.turns[turn_of(pivot)]) for pivot in taught.pivots}
    first_stored = min((excerpt.turn for excerpt in taught.memory.excerpts), default=0)

    def ease(turn: int) -> tuple[bool, bool, float]:
        alike = _tools(run.turns[turn]) in risky
        return turn <= first_stored, not alike, stable_fraction(run.task, turn)

    for turn in sorted(_rightly_silent(run, recipe), key=ease):
        if not _is_contested(run, turn, run.attempts):
            yield _silence(taught.memory, turn)


def _in_successful_attempts(taught: PivotLessons, recipe: Recipe) -> Iterator[Lesson]:
    run = taught.run
    if not taught.pivots or run.outcome == "success":
        return
    # The attempts that have pivots share out the successes, so that no row comes twice.
    sharers = sorted({run.id, *(a.id for a in run.attempts if _reminder_turns(a))})
    successes = [a for a in run.attempts if a.outcome == "success" and not why_not_run(a, recipe)]
    for attempt in successes[sharers.index(run.id) :: len(sharers)]:
        quiet = _rightly_silent(attempt, recipe)
        steps = [_same_step(run.turns[turn_of(pivot)], attempt) for pivot in taught.pivots]
        # With the same entries in its bank, or a model would learn to speak whenever it has them.
        memory = TaughtMemory(attempt, _also_in(attempt, taught.memory.excerpts), max(steps))
        for turn in dict.fromkeys(steps):
            if turn in quiet and not _is_contested(attempt, turn, [run, *run.attempts]):
                yield _silence(memory, turn, SAME_STEP)


def _silence(memory: TaughtMemory, turn: int, *notes: str) -> Lesson:
    lesson = Lesson.of(memory.run, turn, memory.engine, memory.intervention_request(turn))
    lesson.good.append(Target(SILENCE, author_of(memory.engine), notes=notes))
    return lesson


def _rightly_silent(run: ReviewedRun, recipe: Recipe) -> set[int]:
    verdicts = Verdicts(run.reviews, recipe)
    decided = {
        kept.event.turn
        for replay in run.replays
        for kept in replay.events
        if (isinstance(kept.event, Intervention) and kept.event.text)
        or (isinstance(kept.event, Failure) and kept.event.stage == "intervention")
    }
    judged = (review for review in run.reviews if not isinstance(review.body, Pivot))
    marked = {review.turn for review in judged if review.body.target in ("turn", "intervention")}
    marked -= {review.turn for review in run.reviews if review.body.kind == "plan"}
    sound = range(1, _first_doubtful_turn(run, verdicts))
    return {turn for turn in sound if not _is_troubled(run.turns, turn)} - decided - marked


def _first_doubtful_turn(run: ReviewedRun, verdicts: Verdicts) -> int:
    """A pivot is the earliest mistake, so all was well before it. Of a failure that has none,
    any turn may be the one that needed a reminder."""
    if verdicts.pivot_turns:
        return min(verdicts.pivot_turns)
    cleared = any(isinstance(r.body, NoPivot) and r.origin != "model" for r in run.reviews)
    watched = any(
        isinstance(kept.event, Intervention) and author_of(kept.engine) == "model"
        for replay in run.replays
        if replay.settings.reminders != BEFORE_CHANGES
        for kept in replay.events
    )
    if run.outcome == "success" or (run.outcome == "unknown" and (cleared or watched)):
        return run.turn_count + 1
    missed = (review.turn or 0 for review in run.reviews if isinstance(review.body, MissedReminder))
    return min(missed, default=0)


def _is_troubled(turns: Sequence[Turn], number: int) -> bool:
    """The agent is about to fail or be rewound, or is going round in a loop."""
    turn, earlier = turns[number], turns[max(number - WINDOW_TURNS, 1) : number]
    if turn.has_error or turn.is_rewound:
        return True
    if len(earlier) > 1 and earlier[-1].has_error and earlier[-2].has_error:
        return True
    actions = [_action(one) for one in (*earlier, turn)]
    return any(actions.count(action) > 1 for action in actions[-2:])


def _is_contested(run: ReviewedRun, turn: int, attempts: Sequence[ReviewedRun]) -> bool:
    """Whether an attempt that went the same way so far needed a reminder here."""
    rivals = (attempt for attempt in attempts if turn in _reminder_turns(attempt))
    return any(
        list(map(turn_text, rival.turns[:turn])) == list(map(turn_text, run.turns[:turn]))
        for rival in rivals
    )


def _reminder_turns(run: ReviewedRun) -> set[int]:
    wanting = (r for r in run.reviews if isinstance(r.body, Pivot | MissedReminder))
    return {turn_of(review) for review in wanting if written_text(review)}


def _same_step(pivot: Turn, attempt: ReviewedRun) -> int:
    """The attempt's turn that is most like the pivot, or 0 if none calls the same tools."""
    alike = [turn for turn in attempt.turns[1:] if _tools(turn) == _tools(pivot)]
    alike.sort(key=lambda turn: -abs(turn.number - pivot.number))
    best = best_matches(_action(pivot), [_action(turn) for turn in alike])
    return alike[best[0]].number if best else 0


def _also_in(attempt: ReviewedRun, excerpts: Sequence[Excerpt]) -> Iterator[Excerpt]:
    for excerpt in excerpts:
        holding = (turn for turn in attempt.turns if shows(turn_text(turn), excerpt.text))
        if turn := next(holding, None):
            yield replace(excerpt, turn=turn.number)


def _tools(turn: Turn) -> frozenset[str]:
    return frozenset(call.name for call in turn.tool_calls)


def _action(turn: Turn) -> str:
    calls = " ".join(f"{call.name} {call.arguments_text}" for call in turn.tool_calls)
    return calls or turn.messages[0].content
