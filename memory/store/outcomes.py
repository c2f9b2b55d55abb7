"""A run's outcome, from its log, a pass mark or a person, with its history."""

from typing import Any, Literal

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from memory.store.grades import reasons_version, store_reasons
from memory.store.models import OutcomeChange, Project, Run, RunDetails
from memory.transcript import Outcome, ScoreChange, Transcript

GRADE_DETAILS = ("answer_key", "report", "submission", "score_changes")
"""The fields of `RunDetails.Values` that only `take_grade` may change in a stored run."""

Regrading = Literal["same", "added", "corrected", "overruled"]
"""`overruled`: the log now gives another outcome, but a person's correction stands against it."""


@transaction.atomic
def set_outcome(run: Run, outcome: Outcome, user: User | None = None, source: str = "") -> bool:
    """Returns whether the outcome changed. A run that is given one is no longer invalid."""
    before = Run.objects.select_for_update().values_list("outcome", flat=True).get(pk=run.pk)
    run.outcome = outcome
    if before == outcome:
        return False
    if outcome != "unknown":
        run.invalid = ""
    run.save(update_fields=["outcome", "invalid"])
    OutcomeChange.objects.create(run=run, before=before, after=outcome, user=user, source=source)
    store_reasons(run)
    return True


def grade_fields(project: Project, log: Transcript) -> dict[str, Any]:
    """The grade's columns for a new `Run`. Once it is inserted, call `store_first_reasons`."""
    outcome = project.grading.outcome(log.scores, log.outcome, log.outcome_inferred)
    return {
        "outcome": "unknown" if log.invalid else outcome,
        "reported_outcome": "unknown" if log.invalid else log.outcome,
        "outcome_inferred": log.outcome_inferred,
        "reward": log.reward,
        "scores": log.scores,
        "invalid": log.invalid,
        "reasons_version": reasons_version(),
    }


def take_grade(run: Run, log: Transcript, source: str, *, grew: bool = False) -> Regrading:
    """Take what a later copy of a stored run says of its grade. A copy with none erases nothing."""
    is_graded = bool(log.scores or log.invalid or log.outcome != "unknown")
    if not (is_graded or grew or log.answer_key or log.submission):
        return "same"
    run.refresh_from_db()
    has_new_details = _take_details(run, log, source)
    fields = grade_fields(run.project, log)
    del fields["reasons_version"]
    outcome = fields.pop("outcome")
    fields["scores"] = run.scores | log.scores
    if not is_graded or all(getattr(run, name) == value for name, value in fields.items()):
        if has_new_details or grew:
            store_reasons(run)
        return "same"

    before = run.outcome, run.invalid, run.scores
    was_graded = bool(run.invalid or run.outcome != "unknown")
    is_rescored = any(run.scores.get(name, new) != new for name, new in log.scores.items())
    stands = run.outcome_changes.filter(OutcomeChange.BY_A_PERSON).exists()
    if stands and run.outcome != "unknown":
        fields["invalid"] = ""
    for name, value in fields.items():
        setattr(run, name, value)
    run.save(update_fields=list(fields))
    if stands or not set_outcome(run, outcome, source=source):
        store_reasons(run)
    if stands and outcome != run.outcome:
        return "overruled"
    if is_rescored or (was_graded and before[:2] != (run.outcome, run.invalid)):
        return "corrected"
    return "same" if was_graded or before == (run.outcome, run.invalid, run.scores) else "added"


def _take_details(run: Run, log: Transcript, source: str) -> bool:
    stored = run.details.values
    changes = (
        ScoreChange(name, run.scores[name], value, source, timezone.now())
        for name, value in log.scores.items()
        if run.scores.get(name, value) != value
    )
    history = tuple(dict.fromkeys((*stored.score_changes, *(log.score_changes or changes))))
    has_report = bool(log.scores or log.invalid or log.outcome != "unknown")
    is_same_verdict = log.outcome == run.reported_outcome and log.invalid == run.invalid
    keeps_report = not has_report or (is_same_verdict and not log.report.says_something)
    values = replace(
        stored,
        answer_key=stored.answer_key | log.answer_key,
        report=stored.report if keeps_report else log.report,
        submission=log.submission or stored.submission,
        score_changes=history,
    )
    if values != stored:
        run.details.values = values
        RunDetails.objects.filter(run=run).update(values=values)
    return values != stored
