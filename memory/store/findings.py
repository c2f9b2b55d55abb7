"""Keeping a run's findings, so that pages and totals need not work them out again."""

from collections.abc import Sequence

from django.db import transaction

from memory.events import AnyEvent
from memory.findings import Finding, find_all
from memory.store.models import Run, StoredEvent, StoredFinding
from memory.store.turns import load_turns
from memory.transcript import Turn


def store_findings(run: Run, turns: Sequence[Turn]) -> None:
    """Bring the stored findings up to date with `turns`, which are all of the run's."""
    message_count = sum(len(turn.messages) for turn in turns)
    if run.findings_cover >= message_count:
        return
    findings = find_all(turns, _recorded_events(run))
    with transaction.atomic():
        behind = Run.objects.filter(pk=run.pk, findings_cover__lt=message_count)
        if behind.update(findings_cover=message_count):
            run.findings.all().delete()
            StoredFinding.objects.bulk_create(
                StoredFinding(run=run, kind=finding.kind, finding=finding) for finding in findings
            )
    run.findings_cover = message_count


def findings_of(run: Run) -> list[Finding]:
    """Replays store findings. Before one, or once the run has grown, the first reader does."""
    if run.findings_cover < run.message_count:
        store_findings(run, load_turns(run))
    return list(run.findings.order_by("pk").values_list("finding", flat=True))


def _recorded_events(run: Run) -> list[AnyEvent]:
    recorded = StoredEvent.objects.filter(replay__run=run, origin="recorded").order_by("pk")
    return list(recorded.values_list("event", flat=True))
