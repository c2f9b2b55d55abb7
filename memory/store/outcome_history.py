"""The history of a run's outcome, on its way to and from a download."""

from collections.abc import Sequence
from itertools import starmap

from django.utils import timezone

from memory.store.models import OutcomeChange, Run
from memory.transcript import CarriedOutcomeChange, Transcript


def carried_history(run: Run) -> tuple[CarriedOutcomeChange, ...]:
    changes = run.outcome_changes.select_related("user").order_by("pk")
    rows = [(one.before, one.after, one.by, one.source, one.created_at) for one in changes]
    return tuple(starmap(CarriedOutcomeChange, rows))


def store_history(changes: Sequence[tuple[Run, CarriedOutcomeChange]]) -> None:
    OutcomeChange.objects.bulk_create(
        OutcomeChange(
            run=run,
            before=change.before,
            after=change.after,
            credit=change.credit,
            source=change.source,
            created_at=change.at or timezone.now(),
        )
        for run, change in changes
    )


def is_old_download(run: Run, log: Transcript) -> bool:
    """Whether the log is a download from before the run's outcome last changed."""
    if not log.task_key:
        return False
    stored, then = carried_history(run), len(log.outcome_history)
    return (
        then < len(stored)
        and _steps(stored[:then]) == _steps(log.outcome_history)
        and stored[then].before == log.outcome
    )


def _steps(changes: Sequence[CarriedOutcomeChange]) -> list[tuple[str, str]]:
    return [(change.before, change.after) for change in changes]
