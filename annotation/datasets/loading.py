"""Reads what a recipe needs out of the database, as its user may, one run at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.datasets.examples import LabelReference
from annotation.datasets.kinds import LABELS
from annotation.datasets.material import (
    KeptEvent,
    KeptReplay,
    LabelSnapshot,
    PivotTestSnapshot,
    ReviewedRun,
)
from annotation.datasets.recipe import Recipe
from annotation.kinds import Pivot
from annotation.labels.access import labels_for
from annotation.labels.categories import category_titles
from annotation.models import Label
from annotation.pivot_tests.pivots import MarkedPivot, tested_pivots
from annotation.selection.filters import filtered_runs
from memory.rollouts.records import BRANCH_FORMAT
from memory.settings import MemorySettings
from memory.store.access import get_project
from memory.store.context import context_before, recorded_events
from memory.store.models import Project, Replay, Run
from memory.store.replays import project_settings
from memory.store.turns import load_turns

BATCH = 100
MAX_ATTEMPTS = 32


def projects_of(user: User, project: Project, recipe: Recipe) -> list[Project]:
    """The dataset's own project, and then the others that it draws on."""
    return list(dict.fromkeys((project, *(get_project(user, name) for name in recipe.projects))))


def runs_for_recipe(user: User, project: Project, recipe: Recipe) -> QuerySet[Run]:
    """Each run says whether it is `labelled`."""
    labelled = Exists(labels_for(user).filter(run=OuterRef("pk")))
    runs = filtered_runs(user, project, recipe.runs).annotate(labelled=labelled)
    return runs.filter(labelled=True) if recipe.kind == LABELS else runs


def load_runs(
    user: User, project: Project, recipe: Recipe, run_ids: Sequence[int]
) -> Iterator[ReviewedRun]:
    chosen = set(run_ids)
    for run in _load(user, project, recipe, run_ids):
        yield replace(run, read_attempts=partial(_attempts, user, project, recipe, run, chosen))


def _attempts(
    user: User, project: Project, recipe: Recipe, run: ReviewedRun, chosen: Set[int]
) -> list[ReviewedRun]:
    labelled = Exists(labels_for(user).filter(run=OuterRef("pk")))
    others = project.runs.filter(Q(outcome="success") | labelled, task_key=run.task)
    ids = [pk for pk in others.order_by("pk").values_list("pk", flat=True) if pk in chosen]
    if run.id not in ids[:MAX_ATTEMPTS] and len(ids) > MAX_ATTEMPTS:
        return []  # The first MAX_ATTEMPTS attempts have used up the successful runs.
    return list(_load(user, project, recipe, [pk for pk in ids[:MAX_ATTEMPTS] if pk != run.id]))


def _load(
    user: User, project: Project, recipe: Recipe, run_ids: Sequence[int]
) -> Iterator[ReviewedRun]:
    settings, titles = project_settings(project), category_titles(project)
    for start in range(0, len(run_ids), BATCH):
        ids = run_ids[start : start + BATCH]
        runs = project.runs.in_bulk(ids)
        labels, replays = defaultdict(list), defaultdict(list)
        for label in labels_for(user).filter(run__in=ids).order_by("pk"):
            labels[label.run_id].append(label)
        if recipe.rows == "memory" or recipe.kind == LABELS:
            for replay in Replay.objects.filter(run__in=ids).defer("context_sizes").order_by("pk"):
                replays[replay.run_id].append(replay)
        pivots, is_sampled = defaultdict(list), recipe.rows == "sampled-actions"
        if is_sampled or recipe.needs_pivot_tests:
            for pivot in tested_pivots(user, project.runs.filter(pk__in=ids)):
                pivots[pivot.label.run_id].append(pivot)
        # A run may have been deleted since it was chosen.
        for pk in filter(runs.__contains__, ids):
            run = _reviewed(runs.pop(pk), settings, titles, recipe, labels[pk], replays[pk])
            tests = [test for one in pivots.pop(pk, ()) for test in _pivot_tests(one, is_sampled)]
            yield replace(run, pivot_tests=tests)


def _reviewed(
    run: Run,
    settings: MemorySettings,
    titles: dict[str, str],
    recipe: Recipe,
    labels: list[Label],
    replays: list[Replay],
) -> ReviewedRun:
    drafts = {
        (label.credit, label.turn): (label.body or {}).get("reminder", "").strip()
        for label in labels
        if label.origin == "model" and label.kind == Pivot.kind
    }
    return ReviewedRun(
        id=run.pk,
        task=run.task_key,
        task_id=run.task_id,
        turn_count=run.turn_count,
        read_turns=partial(load_turns, run, 0, run.turn_count),
        settings=settings,
        outcome=run.outcome,  # type: ignore[arg-type]
        reward=run.reward,
        incomplete=run.incomplete,
        steered=run.format == BRANCH_FORMAT,
        tools=() if recipe.rows == "memory" else run.details.values.tools,
        replays=list(_kept_replays(replays, labels)),
        recorded=recorded_events(run) if recipe.rows == "corrected-actions" and labels else (),
        reviews=[_review(label, drafts) for label in labels],
        category_titles=titles,
    )


def _kept_replays(replays: list[Replay], labels: list[Label]) -> Iterator[KeptReplay]:
    """Each engine's newest replay, and any other that reviewers have labelled."""
    newest = {
        (replay.origin, replay.engine): replay for replay in replays if replay.complete
    }.values()
    labelled = {pk for label in labels for pk in (label.event_id, label.other_event_id) if pk}
    for replay in replays:
        current = replay in newest
        if current or (labelled and replay.events.filter(pk__in=labelled).exists()):
            events: Any = replay.events.order_by("pk").values_list(
                "pk", "event", "origin", "engine"
            )
            yield KeptReplay(replay.settings, [KeptEvent(*row) for row in events], current)


def _review(label: Label, drafts: Mapping[tuple[str, int | None], str]) -> LabelSnapshot:
    return LabelSnapshot(
        id=label.pk,
        version=label.version,
        body=label.says,
        reviewer=label.credit,
        origin=label.origin,  # type: ignore[arg-type]
        turn=label.turn,
        event=label.event_id,
        other_event=label.other_event_id,
        final=label.final,
        from_suggestion=label.from_suggestion,
        drafted_by=label.drafted_by,
        draft=drafts.get((label.drafted_by, label.turn), "") if label.drafted_by else "",
        created_at=label.created_at,
        updated_at=label.updated_at,
    )


def _pivot_tests(pivot: MarkedPivot, with_samples: bool) -> Iterator[PivotTestSnapshot]:
    label = pivot.label
    for test in pivot.tests:
        is_read = with_samples and test.varies
        untold = [sample for sample in test.samples if not sample.reminded] if is_read else []
        distinct = {(sample.verdict, sample.message.text): sample for sample in untold}.values()
        yield PivotTestSnapshot(
            turn=test.turn,
            reminder=test.reminder,
            model=test.model,
            label=LabelReference(label.pk, label.version),
            drafted_by=label.credit if pivot.is_draft else "",
            helped=test.helped,
            varies=test.varies,
            context=context_before(label.run, test.turn).messages if is_read else (),
            right=[sample.message for sample in distinct if sample.verdict == "right"],
            wrong=[sample.message for sample in distinct if sample.verdict == "wrong"],
        )
