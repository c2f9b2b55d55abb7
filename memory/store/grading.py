"""A project's pass marks, and its word on which tools change things."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from memory.grades.graders import tool_effects
from memory.grades.scores import as_number
from memory.grades.settings import GradingSettings
from memory.store.id_lists import as_subquery
from memory.store.models import OutcomeChange, Project, Run, RunDetails, StoredReason, StoredTurn
from memory.text.effects import Effect
from memory.transcript import Score

SAMPLED_RUNS = 5000
SAMPLED_FOR_TOOLS = 200


class ScoreRange(NamedTuple):
    name: str
    runs: int
    lowest: float
    highest: float


def unsettled_runs(project: Project) -> QuerySet[Run]:
    """Those with scores and no outcome, which a pass mark would give one."""
    return _open_to_marks(project).filter(outcome="unknown")


def score_ranges(runs: QuerySet[Run]) -> list[ScoreRange]:
    """Of the newest runs, the commonest score first."""
    newest: Iterable[dict[str, Score]]
    newest = runs.exclude(scores={}).order_by("-pk").values_list("scores", flat=True)[:SAMPLED_RUNS]
    values: dict[str, list[float]] = defaultdict(list)
    for scores in newest:
        for name, score in scores.items():
            if (value := as_number(score)) is not None:
                values[name].append(value)
    ranges = (ScoreRange(name, len(own), min(own), max(own)) for name, own in values.items())
    return sorted(ranges, key=lambda one: -one.runs)


def tools_of(project: Project) -> dict[str, Effect]:
    """The tools that the newest runs call or were meant to call, and those in the setting."""
    newest = list(project.runs.order_by("-pk").values_list("pk", flat=True)[:SAMPLED_FOR_TOOLS])
    turns = StoredTurn.objects.filter(run__in=newest).values_list("tool", "later_tools").distinct()
    called = {name for first, later in turns for name in (first, *(later or "").split("\n"))}
    reasons = StoredReason.objects.filter(run__project=project, kind__endswith="_call")
    names = {*called, *reasons.values_list("subject", flat=True).distinct()}
    setting = project.grading.tools
    effects = tool_effects((), {}, setting)
    for details in RunDetails.objects.filter(run__in=newest).values_list("values", flat=True):
        effects.known |= tool_effects(details.tools, details.answer_key, setting).known
    return {name: effects.of_tool(name) for name in sorted({*names, *setting} - {""})}


@transaction.atomic
def save_grading(project: Project, grading: GradingSettings, by: str) -> int:
    """Returns how many outcomes changed. Reasons are left for a refresh to store."""
    before = Project.objects.select_for_update(no_key=True).get(pk=project.pk).grading
    project.grading_settings = grading
    project.save(update_fields=["grading_settings"])
    if grading.tools != before.tools:
        project.runs.filter(outcome="failure").update(reasons_version=0)

    fields = ("pk", "outcome", "scores", "reported_outcome", "outcome_inferred")
    changes = [
        OutcomeChange(run_id=pk, before=outcome, after=after, source=f"pass mark set by {by}")
        for pk, outcome, *grade in _open_to_marks(project).values_list(*fields)
        if (after := grading.outcome(*grade)) != outcome
    ]
    for outcome in {change.after for change in changes}:
        ids = as_subquery([change.run_id for change in changes if change.after == outcome])
        Run.objects.filter(pk__in=ids).update(outcome=outcome, reasons_version=0)
        StoredReason.objects.filter(run__in=ids).delete()
    OutcomeChange.objects.bulk_create(changes)
    return len(changes)


def _open_to_marks(project: Project) -> QuerySet[Run]:
    corrected = Exists(OutcomeChange.objects.filter(OutcomeChange.BY_A_PERSON, run=OuterRef("pk")))
    return project.runs.filter(~corrected, invalid="").exclude(scores={})
