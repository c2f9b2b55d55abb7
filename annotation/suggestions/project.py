"""Suggested pivots for stored runs, and how often they have matched the reviewers."""

from typing import NamedTuple, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from msgspec.structs import replace

from annotation.diagnoses.decisions import standing_drafts
from annotation.kinds import Pivot
from annotation.labels.access import items_hiding_suggestions, labels_for, suggestions_hidden
from annotation.models import Label
from annotation.suggestions.grade_clues import add_reasons
from annotation.suggestions.lessons import (
    MAX_LABELS,
    LabelledRuns,
    fold_of,
    lessons,
    marked_pivots,
    newest,
)
from annotation.suggestions.ranking import (
    LIKELY,
    SUGGESTIONS,
    Confidence,
    Suggestion,
    best_turns,
    weigh,
)
from annotation.suggestions.stored import ClueStore
from memory.store.grades import reasons_of
from memory.store.models import Project, Run

DRAFT_SHARE = 0.5
"""Drafts share this much of the score, as a capable model names about half of all pivots."""


def suggestions_for(user: User, run: Run) -> list[Suggestion]:
    """Drafts that nobody has rejected, then the rules' best. `run` has passed the access check."""
    ranked = ranked_by_rules(user, run)
    drafts: dict[int, Label] = {}
    for draft in standing_drafts(labels_for(user).filter(run=run, turn__gt=0)):
        drafts.setdefault(draft.turn or 0, draft)
    if not (ranked and drafts):
        return ranked
    rest = {one.turn: replace(one, score=one.score * (1 - DRAFT_SHARE)) for one in ranked}
    leading = [
        _suggestion(
            draft, DRAFT_SHARE / len(drafts) + (rest.pop(turn).score if turn in rest else 0)
        )
        for turn, draft in drafts.items()
    ]
    return [*leading, *rest.values()][:SUGGESTIONS]


def _suggestion(draft: Label, score: float) -> Suggestion:
    pivot = cast(Pivot, draft.says)
    evidence = () if pivot.evidence_turn is None else (pivot.evidence_turn,)
    reason = f"Draft by {draft.credit}: {pivot.note}"
    confidence: Confidence = "likely" if score >= LIKELY else "possible"
    return Suggestion(draft.turn or 0, round(score, 4), reason, evidence, "model", confidence)


def ranked_by_rules(user: User, run: Run) -> list[Suggestion]:
    """Best first, or none where a queue hides them."""
    if suggestions_hidden(user, run):
        return []
    clues = ClueStore([run]).load()[run.pk]
    add_reasons(clues, reasons_of(run))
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
        turns = best_turns(tested.clues[run.pk], weights[fold_of(run)], 3)
        rows += [(1, x.turn in turns[:1], x.turn in turns, x.from_suggestion) for x in labels]
    return HitRate(*(sum(row[column] for row in rows) for column in range(len(HitRate._fields))))
