"""The pivots that can be tested as they now stand, and which tests still hold for them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from msgspec.structs import replace

from annotation.kinds import Action, NoPivot, Pivot
from annotation.labels.access import owed_items
from annotation.labels.pivots import standing_pivots
from annotation.models import Label, PivotTest
from annotation.models.pivot_test import GradedCall, RightAction
from memory.grades.grade import Reason
from memory.store.grades import reasons_of
from memory.store.id_lists import as_subquery
from memory.store.models import Run

RANKS = ("person", "import", "model")


class MarkedPivot(NamedTuple):
    """One turn with one reminder, however many labels say so."""

    label: Label
    reminder: str
    right_action: RightAction
    tests: tuple[PivotTest, ...]
    """Those that hold for it, the newest first."""
    stale: tuple[PivotTest, ...]
    """Those of its turn that were made for another reminder or another right action."""

    @property
    def turn(self) -> int:
        return self.label.turn or 0

    @property
    def is_draft(self) -> bool:
        return self.label.origin == "model"


def pivots_to_test(user: User, runs: QuerySet[Run]) -> list[MarkedPivot]:
    """`runs` have passed the access check. A draft counts until a person has labelled its run.

    A test rests on everybody's labels, so a run that `user` still owes a review has none.
    """
    owed = set(owed_items(user).values_list("run", flat=True))
    ids = [pk for pk in runs.order_by().values_list("pk", flat=True) if pk not in owed]
    labels = Label.objects.filter(run__in=as_subquery(ids), body__isnull=False)
    people = labels.filter(origin="person", kind__in=(Pivot.kind, NoPivot.kind))
    reviewed = set(people.values_list("run", flat=True))
    actions = _by_run(labels.filter(kind=Action.kind).order_by("pk"))
    stored = PivotTest.objects.filter(run__in=as_subquery(ids)).defer("samples").order_by("-pk")
    tests = _by_run(stored)
    pivots = standing_pivots(labels).filter(turn__gt=0).select_related("run").order_by("run", "pk")
    found: list[MarkedPivot] = []
    for run_id, of_run in groupby(pivots, attrgetter("run_id")):
        marks = [one for one in of_run if one.origin != "model" or run_id not in reviewed]
        if marks:
            found += _of_run(marks, actions[run_id], tests[run_id])
    return found


def tested_pivots(user: User, runs: QuerySet[Run]) -> list[MarkedPivot]:
    """The same, but only in runs that have a test, which is far less work."""
    return pivots_to_test(user, runs.filter(pk__in=PivotTest.objects.values("run")))


def _of_run(
    marks: list[Label], actions: Sequence[Label], tests: Sequence[PivotTest]
) -> Iterator[MarkedPivot]:
    reasons = reasons_of(marks[0].run)
    distinct: dict[tuple[int | None, str], Label] = {}
    for label in sorted(marks, key=lambda label: (label.turn, _rank(label))):
        distinct.setdefault((label.turn, cast(Pivot, label.says).reminder.strip()), label)
    for (turn, reminder), label in distinct.items():
        right = _right_action(label, [one for one in actions if one.turn == turn], reasons)
        here = [test for test in tests if test.turn == turn]
        holding = [test for test in here if test.reminder == reminder and _holds(test, right)]
        stale = [
            test
            for test in here
            if test.model not in {one.model for one in holding}
            and (test.reminder == reminder or (turn, test.reminder) not in distinct)
        ]
        yield MarkedPivot(label, reminder, right, tuple(holding), tuple(stale))


def _right_action(pivot: Label, actions: Sequence[Label], reasons: Sequence[Reason]) -> RightAction:
    best = min(map(_rank, actions), default=0)
    corrections = (cast(Action, one.says) for one in actions if _rank(one) == best)
    calls = (
        GradedCall(
            one.turn,
            one.call,
            one.expected_call,
            tuple(sorted({str(found.path[0]) for found in one.differences if found.path})),
        )
        for one in reasons
        if one.expected_call or one.call is not None
    )
    return RightAction(
        tuple(dict.fromkeys(replace(one, tool=one.tool.strip()) for one in corrections)),
        tuple(calls),
        cast(Pivot, pivot.says).note.strip(),
        tuple(f"{one.kind}:{one.subject}" for one in reasons),
    )


def _holds(test: PivotTest, now: RightAction) -> bool:
    then = test.right_action
    return then == (now if test.judged else replace(now, note=then.note, reasons=then.reasons))


def _rank(label: Label) -> int:
    return -1 if label.final else RANKS.index(label.origin)


def _by_run(rows: Iterable[Label | PivotTest]) -> dict[int, list]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.run_id].append(row)
    return grouped
