"""Two attempts at one task, aligned."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import Case, QuerySet, When

from annotation.kinds import Pivot
from annotation.labels.access import labels_for
from memory.errors import Refused
from memory.store.grades import grade_of
from memory.store.models import Run
from memory.store.turns import load_turns, stored_turns
from memory.text.alignment import Move, Pair, align, differing_arguments, partings
from memory.transcript import Turn
from studio.compare.window import ComparisonWindow
from studio.web.requests import Request, optional_number

MAX_TURNS = 20_000
"""Aligning takes time and memory that grow with the square of the length."""
ATTEMPTS_OFFERED = 100
NOTES = {
    "same": "The same in both",
    "words": "The same call and result, other text",
    "message": "A different message",
    "result": "The same call, another result",
    "arguments": "The same tool, other arguments",
    "step": "Another step",
}


class TurnCell(NamedTuple):
    run: Run
    turn: Turn | None
    is_pivot: bool


def other_attempts(run: Run) -> QuerySet[Run]:
    """The most telling first: with the opposite outcome, and then by the same model."""
    opposite = "failure" if run.outcome == "success" else "success"
    others = run.project.runs.filter(task_key=run.task_key).exclude(pk=run.pk)
    return others.order_by(
        Case(When(outcome=opposite, then=0), default=1),
        Case(When(model=run.model, then=0), default=1),
        "pk",
    )


def attempt_comparison(request: Request, run: Run, other: Run) -> dict[str, Any]:
    pairs = align(_turns(run), _turns(other))
    window = ComparisonWindow.at(optional_number(request.GET, "row"), len(pairs), partings(pairs))
    shown = [pairs[row] for row in window.rows]
    lefts = _cells(request.user, run, [pair.left for pair in shown])
    rights = _cells(request.user, other, [pair.right for pair in shown])
    changes = (row for row in window.differences if pairs[row].changes_differently)
    return {
        "window": window,
        "rows": [
            (row, pair, _note(pair, *cells), cells)
            for row, pair, *cells in zip(window.rows, shown, lefts, rights, strict=True)
        ],
        "grades": [(each, grade_of(each)) for each in (run, other)],
        "parting": _landmark(pairs, next(iter(window.differences), None)),
        "change": _landmark(pairs, next(changes, None)),
    }


def _turns(run: Run) -> Iterator[Turn]:
    if run.turn_count > MAX_TURNS:
        raise Refused(
            f"Runs of up to {MAX_TURNS:,} turns can be compared, and {run} has "
            f"{run.turn_count:,}. Open each in a tab of its own."
        )
    return starmap(Turn, stored_turns(run).values_list("number", "messages").iterator(200))


def _cells(user: User, run: Run, moves: Sequence[Move | None]) -> list[TurnCell]:
    numbers = [move.turn for move in moves if move] or [0]
    turns = {turn.number: turn for turn in load_turns(run, numbers[0], numbers[-1])}
    marked = labels_for(user).filter(run=run, kind=Pivot.kind).exclude(origin="model")
    pivots = set(marked.values_list("turn", flat=True))
    return [
        TurnCell(run, turns[move.turn], move.turn in pivots) if move else TurnCell(run, None, False)
        for move in moves
    ]


def _note(pair: Pair, left: TurnCell, right: TurnCell) -> str:
    if not (left.turn and right.turn):
        return f"Only on the {'left' if left.turn else 'right'}"
    if pair.likeness == "arguments" and (names := differing_arguments(left.turn, right.turn)):
        return f"{NOTES['arguments']}: {', '.join(names)}"
    return NOTES[pair.likeness]


def _landmark(pairs: Sequence[Pair], row: int | None) -> dict[str, Any] | None:
    return None if row is None else {"row": row, "pair": pairs[row]}
