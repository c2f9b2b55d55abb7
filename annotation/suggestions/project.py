"""Suggested pivots for stored runs, and how often they have matched the reviewers."""

from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.labels.access import items_hiding_suggestions, suggestions_hidden
from annotation.suggestions.grade_clues import add_reasons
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
from memory.store.grades import reasons_of
from memory.store.models import Project, Run


def suggestions_for(user: User, run: Run) -> list[Suggestion]:
    """Best first, or none where a queue hides them. `run` has passed the access check."""
    if suggestions_hidden(user, run):
        return []
    clues = ClueStore([run]).load()[run.pk]
    add_reasons(clues, reasons_of(run))
    add_verdicts(clues, model_verdicts(user, [run]))
    return weigh(clues, lessons(user, run.project).weights(without_fold=fold_of(run)))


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
