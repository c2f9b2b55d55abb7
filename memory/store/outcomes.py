"""Correcting a run's outcome, with its history."""

from django.contrib.auth.models import User
from django.db import transaction

from memory.store.models import OutcomeChange, Run
from memory.transcript import Outcome


@transaction.atomic
def set_outcome(run: Run, outcome: Outcome, user: User | None = None, source: str = "") -> bool:
    """Returns whether the outcome changed."""
    before = Run.objects.select_for_update().values_list("outcome", flat=True).get(pk=run.pk)
    run.outcome = outcome
    if before == outcome:
        return False
    run.save(update_fields=["outcome"])
    OutcomeChange.objects.create(run=run, before=before, after=outcome, user=user, source=source)
    return True
