"""Suggested pivots for stored runs, and how often they have matched the reviewers."""

from collections.abc import Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.labels.access import items_hiding_suggestions, suggestions_hidden
from annotation.suggestions.lessons import (
    MAX_LABELS,
    LabelledRuns,
    add_verdicts,
    fold_of,
    lessons,
    marked_pivots,
    model_verdicts,
    newest,
)
from annotation.suggestions.ranking import Suggestion, weigh
from annotation.suggestions.stored import ClueStore
from memory.store.models import Project, Run

LONG_RUN_TURNS = 300


def suggestions_for(user: User, run: Run) -> list[Suggestion]:
    """Best first, or none where a queue hides them. `run` has passed the access check."""
    if suggestions_hidden(user, run):
        return []
    clues = ClueStore([run]).load()[run.pk]
    add_verdicts(clues, model_verdicts(user, [run]))
    return weigh(clues, lessons(user, run.project).weights(without_fold=fold_of(run)))


def prepare_suggestions(user: User, project: Project, runs: Sequence[Run]) -> None:
    """Read, ahead of any page, the runs that would hold one up: long ones and labelled ones."""
    labelled = set(marked_pivots(user, project).filter(run__in=runs).values_list("run", flat=True))
    for run in runs:
        if run.pk in labelled or (run.outcome != "success" and run.turn_count >= LONG_RUN_TURNS):
            ClueStore([run]).load()


class HitRate(NamedTuple):
    """Counts of pivot labels, each set against a ranking that had not learned from its task."""

    labels: int
    first: int
    """The label is on the first suggestion."""
    top_three: int
    accepted: int
    """The reviewer made the label by accepting a suggestion, which may have swayed them."""


def hit_rate(user: User, project: Project, runs: QuerySet[Run] | None = None) -> HitRate:
    """Over the newest labels, of all the project's runs or only of `runs`."""
    # Filtered down to one run, the rate would give away a suggestion that a queue hides.
    hidden = items_hiding_suggestions(user).values("run")
    pivots = marked_pivots(user, project).exclude(run__in=hidden)
    if runs is not None:
        pivots = pivots.filter(run__in=runs.values("pk"))
    tested, taught = LabelledRuns(user, newest(pivots, MAX_LABELS)), lessons(user, project)
    weights = {fold: taught.weights(fold) for fold in set(map(fold_of, tested.labels))}
    rows = []
    for run, labels in tested.labels.items():
        turns = [s.turn for s in weigh(tested.clues[run.pk], weights[fold_of(run)])]
        rows += [(1, x.turn in turns[:1], x.turn in turns[:3], x.from_suggestion) for x in labels]
    return HitRate(*(sum(row[column] for row in rows) for column in range(len(HitRate._fields))))
